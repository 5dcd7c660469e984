#pragma once

// A Source offers segments of scored boxes. It gives the key() of a place in one, and the score() and box() of the
// index in a key.

#include <cstdint>

#include "ops/detection/box.h"
#include "ops/detection/keys.h"

namespace cairn {

// One level's anchors. A segment is an image.
struct AnchorSource {
  Index length;
  Reals logits;
  Boxes anchors;
  Index first_anchor;
  BoxDecoder decode;

  CAIRN_SHARED float score(Index image, Index i) const {
    return anchors.guard.finite(logits[image * length + i], image * length + i);
  }
  CAIRN_SHARED SortKey key(Index image, Index i) const { return score_key(score(image, i), i); }
  CAIRN_SHARED Box box(Index image, Index i) const {
    return decode(anchors[first_anchor + i], image * length + i, image);
  }
};

// A segment is one class of an image.
struct ClassSource {
  Index length;
  Index classes;
  Index boxes_per_roi;
  float min_score;
  const std::int32_t* starts;  // of each image's RoIs
  Finite probabilities;
  Boxes boxes;

  CAIRN_SHARED float score(Index segment, Index roi) const {
    return probabilities[roi * (classes + 1) + segment % classes];
  }
  CAIRN_SHARED SortKey key(Index segment, Index i) const {
    const Index roi = starts[segment / classes] + i;
    if (roi >= starts[segment / classes + 1] || score(segment, roi) <= min_score) return kNoKey;
    return score_key(score(segment, roi), roi);
  }
  CAIRN_SHARED Box box(Index segment, Index roi) const {
    return boxes[roi * boxes_per_roi + segment % classes % boxes_per_roi];
  }
};

// Item: an image, or the end of the last. Each also checks its RoIs' images.
struct FindImageStarts {
  Indices images;
  Count live;
  std::int32_t* starts;

  CAIRN_SHARED void operator()(Index image) const {
    std::int32_t earlier = 0;
    for (Index roi = 0, rois = *live; roi < rois; ++roi) earlier += images[roi] < image;
    starts[image] = earlier;
  }
};
CAIRN_CUDA_KERNEL(FindImageStarts);

// Item: a place in a segment.
template <class Source>
struct CandidateKeys {
  Source source;
  SortKey* keys;

  CAIRN_SHARED void operator()(Index item) const {
    keys[item] = source.key(item / source.length, item % source.length);
  }
};
CAIRN_CUDA_KERNEL(CandidateKeys<AnchorSource>);
CAIRN_CUDA_KERNEL(CandidateKeys<ClassSource>);

// Segment s fills group s * group_stride + first_group. Item: a place in that group.
template <class Source>
struct EmitCandidates {
  Source source;
  const SortKey* sorted;
  Index kept;
  Index first_group;
  Index group_stride;
  Index places;
  float* boxes;
  float* scores;
  std::int32_t* counts;

  CAIRN_SHARED void operator()(Index item) const {
    const Index segment = item / places;
    const Index rank = item % places;
    const Index group = segment * group_stride + first_group;
    const SortKey* keys = sorted + segment * source.length;
    const bool live = rank < kept && keys[rank] != kNoKey;
    store_box(boxes, group * places + rank, live ? source.box(segment, index_of(keys[rank])) : Box{});
    scores[group * places + rank] = live ? source.score(segment, index_of(keys[rank])) : 0;
    if (rank == 0) counts[group] = static_cast<std::int32_t>(count_keys(keys, kept));
  }
};
CAIRN_CUDA_KERNEL(EmitCandidates<AnchorSource>);
CAIRN_CUDA_KERNEL(EmitCandidates<ClassSource>);

}  // namespace cairn
