#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// Both cast the weight and the bias to the type of x, which the result has too.

// x[N, H, W, C], weight[K, S, S, C] with S odd, optional bias[K] -> [N, H / stride, W / stride, K], rounded up.
// The input is padded with S / 2 zeros.
Tensor conv(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias, Index stride = 1);

// x[R, ..., C], weight[K, C], optional bias[K] -> [R, ..., K].
Tensor linear(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias);

}  // namespace cairn
