#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// x[..., C] -> f32[C]: the sum over every other axis, of the live rows.
Tensor sum_rows(const Scope& scope, const Tensor& x);

// x[C] -> [times, C].
Tensor repeat_rows(const Scope& scope, const Tensor& x, Index times);

}  // namespace cairn
