#pragma once

#include "ops/detection/box.h"

namespace cairn {

// A checked view of N lists of boxes. A place is live by its flag, or by its list's count.
struct ListsView {
  Boxes boxes;
  Index stride;  // between lists: 0 where all share one
  Count counts;  // whose capacity is the length of a list
  Indices flags;

  CAIRN_SHARED bool live(Index list, Index i) const {
    return i < counts[list] && (flags.data == nullptr || flags[list * counts.capacity + i] == 1);
  }
  // Zero where it is not live.
  CAIRN_SHARED Box box(Index list, Index i) const { return live(list, i) ? boxes[list * stride + i] : Box{}; }
};

// Lists as [N or 1, blocks, 4, kBlock]: each coordinate of a block is a row, so that a pack holds neighbouring boxes.
struct BoxPlanes {
  static constexpr Index kBlock = 64;
  float* data;
  Index blocks;
  bool shared = false;  // one list stands for all

  CAIRN_SHARED float* block(Index list, Index index) const {
    return data + ((shared ? 0 : list * blocks) + index) * 4 * kBlock;
  }
  template <class Packs>
  CAIRN_SHARED BoxOf<PackOf<Packs>> load(Packs packs, Index list, Index index, Index lane) const {
    const float* at = block(list, index) + lane;
    return {packs.load(at), packs.load(at + kBlock), packs.load(at + 2 * kBlock), packs.load(at + 3 * kBlock)};
  }
};

// Item: a block.
struct SplitBoxes {
  using Team = TeamOf<32>;
  ListsView lists;
  BoxPlanes planes;

  CAIRN_TEAM void operator()(Index item, Team team) const {
    constexpr Index kBlock = BoxPlanes::kBlock;
    const Index list = item / planes.blocks;
    const Index index = item % planes.blocks;
    float* to = planes.block(list, index);
    team.each(kBlock, [&](int lane) {
      const Box box = lists.box(list, index * kBlock + lane);
      to[lane] = box.x0;
      to[kBlock + lane] = box.y0;
      to[2 * kBlock + lane] = box.x1;
      to[3 * kBlock + lane] = box.y1;
    });
  }
};
CAIRN_CUDA_KERNEL(SplitBoxes);

}  // namespace cairn
