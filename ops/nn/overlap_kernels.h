#pragma once

// Along each axis, cell k of pixel i's block lies on the fine pixel 2i + k - 1.

#include "engine/runtime/kernel.h"
#include "ops/nn/grid.h"

namespace cairn {

// Item: a fine pixel.
struct OverlapBlocks {
  Grid fine;
  Floats x;
  const float* bias;
  float* y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Grid blocks{fine.height / 2, fine.width / 2, 16 * fine.channels};
    const Pixel at = fine.pixel(item);
    Floats cells[4];  // null past the edge
    for (int corner = 0; corner < 4; ++corner) {
      const Index row = (at.y + 1) / 2 - corner / 2;
      const Index column = (at.x + 1) / 2 - corner % 2;
      const Index cell = 4 * (at.y + 1 - 2 * row) + at.x + 1 - 2 * column;
      const bool inside = row >= 0 && row < blocks.height && column >= 0 && column < blocks.width;
      cells[corner] = inside ? x + (blocks.offset(at.image, row, column) + cell * fine.channels) : Floats{};
    }
    for (const Index c : packs) {
      auto sum = packs.load(bias + c);
      for (const Floats cell : cells) {
        if (cell) sum += packs.load(cell + c);
      }
      packs.store(y + item * fine.channels + c, sum);
    }
  }
};
CAIRN_CUDA_KERNEL(OverlapBlocks);

// Item: a cell of a block.
struct OverlapBlocksGrad {
  Grid fine;
  const float* dy;
  Floats dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel block = Grid{fine.height / 2, fine.width / 2, 0}.pixel(item / 16);
    const Index y = 2 * block.y + item / 4 % 4 - 1;
    const Index x = 2 * block.x + item % 4 - 1;
    const bool inside = y >= 0 && y < fine.height && x >= 0 && x < fine.width;
    for (const Index c : packs) {
      packs.store(dx + (item * fine.channels + c),
                  inside ? packs.load(dy + fine.offset(block.image, y, x) + c) : packs.zero());
    }
  }
};
CAIRN_CUDA_KERNEL(OverlapBlocksGrad);

}  // namespace cairn
