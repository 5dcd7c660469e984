#pragma once

// Sets of a group's boxes are bits, one word for each block of BoxPlanes.

#include <cstdint>

#include "ops/detection/keys.h"
#include "ops/detection/lists_kernels.h"

namespace cairn {

using BoxSet = std::uint64_t;
static_assert(sizeof(BoxSet) * 8 == BoxPlanes::kBlock);

// Writes which boxes of its group a box overlaps, up to its own block. Item: a box.
struct FindOverlaps {
  static constexpr bool kWholeRows = true;
  ListsView groups;
  BoxPlanes planes;
  float threshold;
  BoxSet* overlaps;  // [boxes, blocks]

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Index group = item / groups.stride;
    const Index i = item % groups.stride;
    if (!groups.live(group, i)) return;
    const Box box = groups.boxes[item];
    for (Index block = 0; block <= i / BoxPlanes::kBlock; ++block) {
      BoxSet set = 0;
      for (const Index first : packs) {
        set |= BoxSet{packs.lanes_above(iou(box, planes.load(packs, group, block, first)), threshold)} << first;
      }
      overlaps[item * planes.blocks + block] = set;
    }
  }
};
CAIRN_CUDA_KERNEL(FindOverlaps);

// Keeps each box that overlaps none kept before it. Item: a group.
struct SweepGroups {
  ListsView groups;
  const BoxSet* overlaps;
  Index blocks;
  Index limit;
  bool drop_empty;
  BoxSet* kept;  // [groups, blocks]

  CAIRN_SHARED void operator()(Index group) const {
    BoxSet* set = kept + group * blocks;
    for (Index block = 0; block < blocks; ++block) set[block] = 0;
    Index total = 0;
    for (Index i = 0, count = groups.counts[group]; i < count && total < limit; ++i) {
      const Index item = group * groups.stride + i;
      BoxSet rivals = 0;
      for (Index block = 0; block <= i / BoxPlanes::kBlock; ++block)
        rivals |= overlaps[item * blocks + block] & set[block];
      if (rivals != 0 || (drop_empty && is_empty(groups.boxes[item]))) continue;
      set[i / BoxPlanes::kBlock] |= BoxSet{1} << (i % BoxPlanes::kBlock);
      ++total;
    }
  }
};
CAIRN_CUDA_KERNEL(SweepGroups);

// Item: a box.
struct SurvivorKeys {
  Finite scores;
  const BoxSet* kept;
  Index length;  // of a group
  Index blocks;
  Index per_image;
  Key* keys;

  CAIRN_SHARED void operator()(Index item) const {
    const Index i = item % length;
    const BoxSet set = kept[item / length * blocks + i / BoxPlanes::kBlock];
    keys[item] = (set >> (i % BoxPlanes::kBlock) & 1) != 0 ? score_key(scores[item], item % per_image) : kNoKey;
  }
};
CAIRN_CUDA_KERNEL(SurvivorKeys);

// Item: a place in an image's result.
struct EmitSurvivors {
  Boxes candidates;
  Finite candidate_scores;
  const Key* sorted;
  Index length;  // of a group
  Index per_image;
  Index places;
  float* boxes;
  std::int32_t* live;
  float* scores;
  std::int32_t* groups;

  CAIRN_SHARED void operator()(Index item) const {
    const Index first = item / places * per_image;
    const Key key = sorted[first + item % places];
    const bool found = key != kNoKey;
    live[item] = found;
    store_box(boxes, item, found ? candidates[first + index_of(key)] : Box{});
    scores[item] = found ? candidate_scores[first + index_of(key)] : 0;
    groups[item] = found ? static_cast<std::int32_t>(index_of(key) / length) : 0;
  }
};
CAIRN_CUDA_KERNEL(EmitSurvivors);

}  // namespace cairn
