#pragma once

#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// The 3x3 pixels around an anchor, as bins of one pixel. Those that overhang the level are empty.
struct PatchReader {
  Levels levels;
  Indices rows;
  Index pixels;  // of one image
  Index per_pixel;
  std::int32_t* ratios;  // which it also writes

  CAIRN_SHARED Place place(Index row) const {
    const Index pixel = rows[row] / per_pixel;
    return {static_cast<std::int32_t>(pixel / pixels), levels.find(pixel % pixels).level};
  }

  CAIRN_SHARED Extent fill(Index row, Place, int axis, int bin, float* weights) const {
    if (axis == 0 && bin == 0) ratios[row] = static_cast<std::int32_t>(rows[row] % per_pixel);
    const LevelPixel centre = levels.find(rows[row] / per_pixel % pixels);
    const Grid grid = levels[centre.level].grid;
    const int pixel = (axis == 0 ? centre.y : centre.x) + bin - 1;
    if (pixel < 0 || pixel >= (axis == 0 ? grid.height : grid.width)) return {0, 0};
    weights[pixel] = 1;
    return {pixel, pixel + 1};
  }
};
CAIRN_CUDA_KERNEL(FindTaps<PatchReader>);

}  // namespace cairn
