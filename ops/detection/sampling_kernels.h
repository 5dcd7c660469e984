#pragma once

#include <cstdint>

#include "engine/kernel.h"
#include "engine/random.h"
#include "ops/detection/keys.h"

namespace cairn {

// Writes keys[N, 2, L]: an image's positives, then its negatives. Item: the four places that share a random block.
struct DrawKeys {
  const std::int32_t* labels;  // compared, and never an index
  const std::uint32_t* draws;
  std::uint32_t purpose;
  Index length;
  SortKey* keys;

  CAIRN_SHARED void operator()(Index item) const {
    const Index image = item / ceil_div(length, 4);
    const Index block = item % ceil_div(length, 4);
    const auto words = Random{draws[0], purpose, draws[1], draws[2] + static_cast<std::uint32_t>(image)}.words(block);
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

// Writes where each of the 2N sorted segments starts in the result, and the total. One item.
struct PlaceSamples {
  const SortKey* sorted;
  Index images;
  Index length;
  Index most_positives;  // both at most `length`
  Index samples;
  std::int32_t* starts;  // [2N + 1]
  std::int32_t* count;

  CAIRN_SHARED void operator()(Index) const {
    Index total = 0;
    for (Index image = 0; image < images; ++image) {
      const Index positives = count_keys(sorted + 2 * image * length, most_positives);
      starts[2 * image] = static_cast<std::int32_t>(total);
      starts[2 * image + 1] = static_cast<std::int32_t>(total + positives);
      total += positives + count_keys(sorted + (2 * image + 1) * length, samples - positives);
    }
    *count = starts[2 * images] = static_cast<std::int32_t>(total);
  }
};
CAIRN_CUDA_KERNEL(PlaceSamples);

// Item: one of the first `samples` places of a segment.
struct EmitSamples {
  const SortKey* sorted;
  const std::int32_t* starts;
  Index length;
  Index samples;
  std::int32_t* rows;

  CAIRN_SHARED void operator()(Index item) const {
    const Index segment = item / samples;
    const Index rank = item % samples;
    if (starts[segment] + rank >= starts[segment + 1]) return;
    rows[starts[segment] + rank] =
        static_cast<std::int32_t>(segment / 2 * length + index_of(sorted[segment * length + rank]));
  }
};
CAIRN_CUDA_KERNEL(EmitSamples);

}  // namespace cairn
