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

// A box stays if it overlaps none that stayed before it. That is settled a block at a time, in two launches, so that
// the only serial part is a pass over one word for each box.
struct SweepBlock {
  ListsView groups;
  const BoxSet* overlaps;
  Index blocks;
  Index block;
  BoxSet* rivals;  // [groups, kBlock]: the earlier boxes of this block that a box overlaps, and itself if it is out
  BoxSet* kept;    // [groups, blocks]
};

// Item: a place in one group's block.
struct FindRivals {
  SweepBlock sweep;
  bool drop_empty;

  CAIRN_SHARED void operator()(Index item) const {
    const Index group = item / BoxPlanes::kBlock;
    const Index i = sweep.block * BoxPlanes::kBlock + item % BoxPlanes::kBlock;
    const Index box = group * sweep.groups.stride + i;
    const BoxSet itself = BoxSet{1} << (item % BoxPlanes::kBlock);
    if (!sweep.groups.live(group, i) || (drop_empty && is_empty(sweep.groups.boxes[box]))) {
      sweep.rivals[item] = itself;
      return;
    }
    const BoxSet* overlaps = sweep.overlaps + box * sweep.blocks;
    const BoxSet* kept = sweep.kept + group * sweep.blocks;
    BoxSet beaten = 0;
    for (Index block = 0; block < sweep.block; ++block) beaten |= overlaps[block] & kept[block];
    sweep.rivals[item] = beaten != 0 ? itself : overlaps[sweep.block] & (itself - 1);
  }
};
CAIRN_CUDA_KERNEL(FindRivals);

// Item: a group.
struct SettleRivals {
  SweepBlock sweep;

  CAIRN_SHARED void operator()(Index group) const {
    BoxSet kept = 0;
    for (int lane = 0; lane < BoxPlanes::kBlock; ++lane) {
      const BoxSet with_it = kept | BoxSet{1} << lane;
      if ((sweep.rivals[group * BoxPlanes::kBlock + lane] & with_it) == 0) kept = with_it;
    }
    sweep.kept[group * sweep.blocks + sweep.block] = kept;
  }
};
CAIRN_CUDA_KERNEL(SettleRivals);

// Item: a box.
struct SurvivorKeys {
  Finite scores;
  const BoxSet* kept;
  Index length;  // of a group
  Index blocks;
  Index per_image;
  SortKey* keys;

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
  const SortKey* sorted;
  Index length;  // of a group
  Index per_image;
  Index places;
  float* boxes;
  std::int32_t* live;
  float* scores;
  std::int32_t* groups;

  CAIRN_SHARED void operator()(Index item) const {
    const Index first = item / places * per_image;
    const SortKey key = sorted[first + item % places];
    const bool found = key != kNoKey;
    live[item] = found;
    store_box(boxes, item, found ? candidates[first + index_of(key)] : Box{});
    scores[item] = found ? candidate_scores[first + index_of(key)] : 0;
    groups[item] = found ? static_cast<std::int32_t>(index_of(key) / length) : 0;
  }
};
CAIRN_CUDA_KERNEL(EmitSurvivors);

}  // namespace cairn
