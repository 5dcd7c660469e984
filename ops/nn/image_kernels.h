#pragma once

#include <array>
#include <cstdint>

#include "engine/kernel.h"
#include "ops/nn/grid.h"

namespace cairn {

// Item: kRun pixels of one row.
struct NormalizeImage {
  static constexpr Index kRun = 8;
  Grid grid;
  std::array<float, 3> mean;
  std::array<float, 3> deviation;
  const std::uint8_t* pixels;
  Finite sizes;
  Reals y;

  CAIRN_SHARED void operator()(Index item) const {
    const Pixel run = Grid{grid.height, ceil_div(grid.width, kRun), 1}.pixel(item);
    const float width = static_cast<float>(run.y) < sizes[2 * run.image + 1] ? sizes[2 * run.image] : 0;
    for (Index x = run.x * kRun; x < smaller(run.x * kRun + kRun, grid.width); ++x) {
      const Index at = grid.offset(run.image, run.y, x);
      for (int c = 0; c < 3; ++c) {
        y.set(at + c,
              static_cast<float>(x) < width ? (static_cast<float>(pixels[at + c]) - mean[c]) / deviation[c] : 0);
      }
    }
  }
};
CAIRN_CUDA_KERNEL(NormalizeImage);

}  // namespace cairn
