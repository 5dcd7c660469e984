#pragma once

// A 7x7 convolution of stride 2 over 3 channels suits no tensor core. It equals a 4x4 one of stride 1, padded by 1,
// over cells of 2x2 pixels with 4 channels each (space to depth).

#include "engine/runtime/kernel.h"

namespace cairn {

// Makes [N, rows, columns, 16] from [N, height, width, 3]. Item: a cell.
struct MakeCells {
  static constexpr Index kChannels = 16;
  Index images;
  Index height;
  Index width;
  Index shift;  // of the cells, up and to the left
  Floats pixels;
  Floats cells;

  static bool suits(const Convolution& c) {
    return c.pass == Convolution::Pass::forward && c.in_channels == 3 && c.kernel_size == 7 && c.stride == 2;
  }
  static MakeCells of_images(const Convolution& c) { return {c.batch, c.height, c.width, 1, c.floats(c.x)}; }
  static MakeCells of_filters(const Convolution& c) { return {c.out_channels, 7, 7, 0, c.floats(c.w)}; }
  // That equals `c`, once those two have made their cells.
  static Convolution convolution(Convolution c, const MakeCells& images, const MakeCells& filters) {
    c.height = images.rows();
    c.width = images.columns();
    c.in_channels = kChannels;
    c.kernel_size = filters.rows();
    c.stride = 1;
    c.x = images.cells.data;
    c.w = filters.cells.data;
    return c;
  }

  CAIRN_SHARED Index rows() const { return ceil_div(height, 2) + shift; }
  CAIRN_SHARED Index columns() const { return ceil_div(width, 2) + shift; }
  Work work() const { return {{.capacity = images * rows() * columns()}, 1, kChannels}; }

  template <class Packs>
  CAIRN_SHARED void operator()(Index cell, Packs packs) const {
    const Index row = cell / columns();
    const Index image = row / rows();
    const Index top = 2 * (row - image * rows()) - shift;
    const Index left = 2 * (cell - row * columns()) - shift;
    for (const Index c : packs) {
      packs.store(cells + (cell * kChannels + c), packs.from([&](int lane) {
        const auto at = static_cast<unsigned>(c) / Packs::kWidth * Packs::kWidth + lane;
        const Index y = top + at / 8;
        const Index x = left + at / 4 % 2;
        const bool inside = at % 4 < 3 && y >= 0 && y < height && x >= 0 && x < width;
        return inside ? pixels[((image * height + y) * width + x) * 3 + at % 4] : 0.F;
      }));
    }
  }
};
CAIRN_CUDA_KERNEL(MakeCells);

}  // namespace cairn
