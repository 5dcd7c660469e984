#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// Lays each pixel's 4x4 block around its own 2x2 in a map of twice the size, and adds them up. After a linear layer,
// this makes a transposed convolution of stride 2. x[R, H, W, 4, 4, K], bias[K] -> f32[R, 2H, 2W, K].
Tensor overlap_blocks(const Scope& scope, const Tensor& x, const Tensor& bias);

}  // namespace cairn
