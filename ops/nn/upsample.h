#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// x[N, H, W, C] -> [N, 2H, 2W, C], by nearest neighbour.
Tensor upsample(const Scope& scope, const Tensor& x);

// x[R, H, W, 2, 2] -> [R, 2H, 2W]: each pixel's four values become its 2x2 block.
Tensor unfold_pixels(const Scope& scope, const Tensor& x);

}  // namespace cairn
