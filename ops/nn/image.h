#pragma once

#include <array>

#include "engine/graph/graph.h"

namespace cairn {

struct PixelStatistics {
  std::array<float, 3> mean{};
  std::array<float, 3> std{1, 1, 1};
};

// pixels u8[N, H, W, 3], sizes[N, 2] as width and height -> (pixel - mean) / std, and zero outside each image,
// as storage[N, H, W, 3].
Tensor normalize_image(const Scope& scope, const Tensor& pixels, const Tensor& sizes, const PixelStatistics& statistics,
                       DType storage);

}  // namespace cairn
