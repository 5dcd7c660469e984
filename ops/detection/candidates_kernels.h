#pragma once

// A Source offers segments of scored boxes. As a kernel it writes their keys, and it gives the score() and box() of the
// index in a key.

#include <cstdint>

#include "ops/detection/box.h"
#include "ops/detection/keys.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// A segment is one level of an image, and an index one of that level's anchors. Item: a pixel of any level.
struct AnchorSource {
  Levels heads;  // each pixel has a logit for each ratio, and then four deltas for each
  Index pixels;  // of one image
  Index ratios;
  Boxes anchors;
  BoxDecoder decode;
  SortKey* keys;

  CAIRN_SHARED void operator()(Index item) const {
    const Index image = item / pixels;
    Index pixel = item - image * pixels;
    int level = 0;
    while (pixel >= heads[level].pixels()) pixel -= heads[level++].pixels();
    const Index first = start_of(image, level, pixel);
    for (Index ratio = 0; ratio < ratios; ++ratio) {
      keys[item * ratios + ratio] = score_key(logit(level, first + ratio), pixel * ratios + ratio);
    }
  }

  CAIRN_SHARED float score(Index segment, Index i) const {
    const Index level = segment % heads.count;
    return logit(level, start_of(segment / heads.count, level, i / ratios) + i % ratios);
  }
  CAIRN_SHARED Box box(Index segment, Index i) const {
    const Index image = segment / heads.count;
    const Index level = segment % heads.count;
    return decode(anchors[heads.pixels(level) * ratios + i], heads[level].data,
                  start_of(image, level, i / ratios) + ratios + 4 * (i % ratios), image);
  }

  CAIRN_SHARED Index start_of(Index image, Index level, Index pixel) const {
    return (image * heads[level].pixels() + pixel) * heads[level].grid.channels;
  }
  CAIRN_SHARED float logit(Index level, Index at) const { return anchors.guard.finite(heads[level].data[at], at); }
};
CAIRN_CUDA_KERNEL(AnchorSource);

// A segment is one class of an image, and an index an RoI. Item: a place in a segment.
struct ClassSource {
  Index length;
  Index classes;
  Index boxes_per_roi;
  float min_score;
  const std::int32_t* starts;  // of each image's RoIs
  Finite probabilities;
  Boxes boxes;
  SortKey* keys;

  CAIRN_SHARED void operator()(Index item) const {
    const Index segment = item / length;
    const Index roi = starts[segment / classes] + item % length;
    const bool passes = roi < starts[segment / classes + 1] && score(segment, roi) > min_score;
    keys[item] = passes ? score_key(score(segment, roi), roi) : kNoKey;
  }

  CAIRN_SHARED float score(Index segment, Index roi) const {
    return probabilities[roi * (classes + 1) + segment % classes];
  }
  CAIRN_SHARED Box box(Index segment, Index roi) const {
    return boxes[roi * boxes_per_roi + segment % classes % boxes_per_roi];
  }
};
CAIRN_CUDA_KERNEL(ClassSource);

// Item: an image, or the end of the last. Each also checks its RoIs' images.
struct FindImageStarts {
  using Team = TeamOf<256>;
  Indices images;
  Count live;
  std::int32_t* starts;

  CAIRN_TEAM void operator()(Index image, Team team) const {
    const int earlier = team.sum(*live, [&](int roi) { return images[roi] < image ? 1 : 0; });
    team.once([&] { starts[image] = earlier; });
  }
};
CAIRN_CUDA_KERNEL(FindImageStarts);

// Each segment fills a group. Item: a place in one.
template <class Source>
struct EmitCandidates {
  Source source;
  const SortKey* sorted;
  Index places;
  float* boxes;
  float* scores;
  std::int32_t* counts;

  CAIRN_SHARED void operator()(Index item) const {
    const Index segment = item / places;
    const Index rank = item % places;
    const bool live = sorted[item] != kNoKey;
    store_box(boxes, item, live ? source.box(segment, index_of(sorted[item])) : Box{});
    scores[item] = live ? source.score(segment, index_of(sorted[item])) : 0;
    const bool is_last = live ? rank + 1 == places || sorted[item + 1] == kNoKey : rank == 0;
    if (is_last) counts[segment] = static_cast<std::int32_t>(live ? rank + 1 : 0);
  }
};
CAIRN_CUDA_KERNEL(EmitCandidates<AnchorSource>);
CAIRN_CUDA_KERNEL(EmitCandidates<ClassSource>);

}  // namespace cairn
