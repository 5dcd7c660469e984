#pragma once

#include "ops/detection/box.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// Item: a pixel of any level.
struct MakeAnchors {
  static constexpr int kMostRatios = 16;
  struct HalfSize {
    float width;
    float height;
  };

  Levels levels;
  Index ratios;
  std::array<std::array<HalfSize, kMostRatios>, kMostLevels> halves;
  float* anchors;

  CAIRN_SHARED void operator()(Index pixel) const {
    const LevelPixel at = levels.find(pixel);
    const auto x = static_cast<float>(at.x * (4 << at.level));
    const auto y = static_cast<float>(at.y * (4 << at.level));
    for (Index ratio = 0; ratio < ratios; ++ratio) {
      const HalfSize half = halves[at.level][ratio];
      store_box(anchors, pixel * ratios + ratio, {x - half.width, y - half.height, x + half.width, y + half.height});
    }
  }
};
CAIRN_CUDA_KERNEL(MakeAnchors);

}  // namespace cairn
