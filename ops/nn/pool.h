#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// x[N, H, W, C] -> [N, H / stride, W / stride, C], rounded up. The window is odd and centred. The first of equal maxima
// gets the gradient, and a window that holds a non-finite value gives NaN.
Tensor max_pool(const Scope& scope, const Tensor& x, Index kernel_size, Index stride);

}  // namespace cairn
