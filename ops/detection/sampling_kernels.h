#pragma once

#include <cstdint>

#include "engine/graph/random.h"
#include "engine/runtime/kernel.h"
#include "ops/detection/keys.h"

namespace cairn {

// Writes keys[N, 2, L]: an image's positives, then its negatives. Item: the four places that share a random block.
struct DrawKeys {
  const std::int32_t* labels;  // compared, and never an index
  const std::uint32_t* random_key;
  std::uint32_t purpose;
  Index length;
  SortKey* keys;

  CAIRN_SHARED void operator()(Index item) const {
    const Index image = item / ceil_div(length, 4);
    const Index block = item % ceil_div(length, 4);
    const auto words =
        Random{random_key[0], purpose, random_key[1], random_key[2] + static_cast<std::uint32_t>(image)}.words(block);
    for (int word = 0; word < 4; ++word) {
      const Index i = 4 * block + word;
      if (i >= length) return;
      const std::int32_t label = labels[image * length + i];
      keys[2 * image * length + i] = label == 1 ? make_key(words[word], i) : kNoKey;
      keys[(2 * image + 1) * length + i] = label == 0 ? make_key(words[word], i) : kNoKey;
    }
  }
};
CAIRN_CUDA_KERNEL(DrawKeys);

// Each image's samples follow those of the images before it. Item: an image.
struct EmitSamples {
  using Team = TeamOf<256>;
  const SortKey* sorted;  // [N, 2, samples]
  Index images;
  Index length;
  Index most_positives;
  Index samples;
  std::int32_t* rows;
  std::int32_t* count;

  CAIRN_SHARED int present(Index segment, Index most) const {
    return static_cast<int>(first_not(most, [&](Index i) { return sorted[segment * samples + i] != kNoKey; }));
  }
  CAIRN_SHARED int positives(Index image) const { return present(2 * image, most_positives); }
  CAIRN_SHARED int taken(Index image) const {
    return smaller(positives(image) + present(2 * image + 1, samples), static_cast<int>(samples));
  }

  CAIRN_TEAM void operator()(Index image, Team team) const {
    const int start = team.sum(image, [&](int earlier) { return taken(earlier); });
    const int first_negative = positives(image);
    const int own = taken(image);
    team.each(own, [&](int i) {
      const SortKey key = sorted[2 * image * samples + (i < first_negative ? i : samples + i - first_negative)];
      rows[start + i] = static_cast<std::int32_t>(image * length + index_of(key));
    });
    if (image == images - 1) team.once([&] { *count = start + own; });
  }
};
CAIRN_CUDA_KERNEL(EmitSamples);

}  // namespace cairn
