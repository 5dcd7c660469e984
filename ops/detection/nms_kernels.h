#pragma once

// Sets of a group's boxes are bits, one word for each block of BoxPlanes.

#include <cstdint>

#include "ops/detection/keys.h"
#include "ops/detection/lists_kernels.h"
#include "ops/nn/grid.h"

namespace cairn {

using BoxSet = std::uint64_t;
static_assert(sizeof(BoxSet) * 8 == BoxPlanes::kBlock);

// For each box and block up to its own: the boxes of that block which it overlaps.
struct Overlaps {
  BoxSet* sets;  // [groups, blocks, length]
  Index blocks;
  Index length;

  CAIRN_SHARED BoxSet& operator()(Index group, Index block, Index i) const {
    return sets[(group * blocks + block) * length + i];
  }
};

// Item: a box, against one in `parts` of its group's blocks.
struct FindOverlaps {
  static constexpr bool kWholeRows = true;
  ListsView groups;
  BoxPlanes planes;
  float threshold;
  Index parts;
  Overlaps overlaps;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const auto [group, part, i] = Grid{parts, overlaps.length, 1}.pixel(item);
    if (part > i / BoxPlanes::kBlock || !groups.live(group, i)) return;
    const Box box = groups.box(group, i);
    for (Index block = part; block <= i / BoxPlanes::kBlock; block += parts) {
      BoxSet set = 0;
      for (const Index first : packs) {
        set |= BoxSet{packs.lanes_above(iou(box, planes.load(packs, group, block, first)), threshold)} << first;
      }
      overlaps(group, block, i) = set;
    }
  }
};
CAIRN_CUDA_KERNEL(FindOverlaps);

// A box stays if it overlaps none that stayed before it. That is settled a block at a time, so that the only serial
// part is a pass over one word for each box. It writes the keys of those that stay. Item: a group.
struct SweepBoxes {
  static constexpr int kBlock = BoxPlanes::kBlock;
  static constexpr int kShares = 8;  // lanes that share a box's earlier blocks
  struct Scratch {
    BoxSet rivals[kBlock];  // the earlier boxes of this block that a box overlaps, and itself if it is out
    bool beaten[kShares][kBlock];
  };
  using Team = TeamOf<kShares * kBlock, Scratch>;

  ListsView groups;
  Overlaps overlaps;
  bool drop_empty;
  Finite scores;
  Index per_image;
  BoxSet* kept;  // [groups, blocks]
  SortKey* keys;

  CAIRN_TEAM void operator()(Index group, Team team) const {
    Scratch& scratch = team.scratch;
    BoxSet* stayed = kept + group * overlaps.blocks;
    const Index count = groups.counts[group];
    for (Index block = 0; block * kBlock < count; ++block) {
      const Index first = block * kBlock;
      team.each(Team::kLanes, [&](int lane) {
        const int share = lane / kBlock;
        const Index i = first + lane % kBlock;
        BoxSet beaten = i >= count || (share == 0 && drop_empty && is_empty(groups.box(group, i)));
        for (Index earlier = share; earlier < block && i < count; earlier += kShares) {
          beaten |= overlaps(group, earlier, i) & stayed[earlier];
        }
        scratch.beaten[share][lane % kBlock] = beaten != 0;
        if (share == 1) scratch.rivals[lane % kBlock] = i < count ? overlaps(group, block, i) : 0;
      });
      team.each(kBlock, [&](int lane) {
        bool beaten = false;
        for (const auto& share : scratch.beaten) beaten |= share[lane];
        const BoxSet itself = BoxSet{1} << lane;
        scratch.rivals[lane] = beaten ? itself : scratch.rivals[lane] & (itself - 1);
      });
      team.once([&] {
        BoxSet set = 0;
        for (int lane = 0; lane < kBlock; ++lane) {
          const BoxSet with_it = set | BoxSet{1} << lane;
          if ((scratch.rivals[lane] & with_it) == 0) set = with_it;
        }
        stayed[block] = set;
      });
    }
    const Index start = group * overlaps.length;
    const Index start_in_image = start % per_image;
    team.each(overlaps.length, [&](int i) {
      const bool stays = i < count && (stayed[i / kBlock] >> (i % kBlock) & 1) != 0;
      keys[start + i] = stays ? score_key(scores[start + i], start_in_image + i) : kNoKey;
    });
  }
};
CAIRN_CUDA_KERNEL(SweepBoxes);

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
    const SortKey key = sorted[item];
    const bool found = key != kNoKey;
    live[item] = found;
    store_box(boxes, item, found ? candidates[first + index_of(key)] : Box{});
    scores[item] = found ? candidate_scores[first + index_of(key)] : 0;
    groups[item] = found ? static_cast<std::int32_t>(index_of(key) / length) : 0;
  }
};
CAIRN_CUDA_KERNEL(EmitSurvivors);

}  // namespace cairn
