#pragma once

#include <cmath>

#include "ops/detection/box.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// Bilinear samples of each bin of an RoI.
struct RoiReader {
  Levels levels;
  Boxes boxes;
  Indices images;
  int bins;
  bool legacy;

  CAIRN_SHARED Place place(Index roi) const {
    const float wanted = std::floor(4 + std::log2(std::sqrt(boxes[roi].area()) / 224 + 1e-8F)) - 2;
    return {static_cast<std::int32_t>(images[roi]), smaller(larger(static_cast<int>(wanted), 0), levels.count - 1)};
  }

  CAIRN_SHARED Extent fill(Index roi, Place place, int axis, int bin, float* weights) const {
    const Box box = boxes[roi];
    const Grid grid = levels[place.level].grid;
    const auto size = static_cast<int>(axis == 0 ? grid.height : grid.width);
    const float scale = 1 / static_cast<float>(4 << place.level);
    const float shift = legacy ? 0 : 0.5F;
    const float start = (axis == 0 ? box.y0 : box.x0) * scale - shift;
    const float end = (axis == 0 ? box.y1 : box.x1) * scale - shift;
    const float bin_size = (legacy ? larger(end - start, 1.F) : end - start) / static_cast<float>(bins);
    const float samples = legacy ? 2 : std::ceil(bin_size);

    Extent span{0, 0};
    for (int sample = 0; sample < static_cast<int>(samples); ++sample) {
      const float at =
          start + static_cast<float>(bin) * bin_size + (static_cast<float>(sample) + 0.5F) * bin_size / samples;
      if (at < -1 || at > static_cast<float>(size)) continue;
      const float inside = smaller(larger(at, 0.F), static_cast<float>(size - 1));
      const int low = static_cast<int>(inside);
      const int high = smaller(low + 1, size - 1);
      if (span.empty()) span = {low, low};
      while (span.last <= high) weights[span.last++] = 0;
      const float fraction = inside - static_cast<float>(low);
      weights[low] += (1 - fraction) / samples;
      weights[high] += fraction / samples;
    }
    return span;
  }
};
CAIRN_CUDA_KERNEL(FindTaps<RoiReader>);

}  // namespace cairn
