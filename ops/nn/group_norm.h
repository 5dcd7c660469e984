#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// x[N, H, W, C], weight[C], bias[C] -> [N, H, W, C], with epsilon 1e-5.
Tensor group_norm(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias, Index groups);

}  // namespace cairn
