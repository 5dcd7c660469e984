#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// A linear layer that computes, for each row, only the outputs of that row's class.
// x[R, P, C], weight[classes, K, C], bias[classes, K], labels i32[R] -> f32[R, P, K].
// K is 1 or 4. The label `classes` is the background, and gives zeros.
Tensor class_linear(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Tensor& labels);

}  // namespace cairn
