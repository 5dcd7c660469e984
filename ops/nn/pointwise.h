#pragma once

#include "engine/graph/graph.h"

namespace cairn {

Tensor add(const Scope& scope, const Tensor& x, const Tensor& addend);

// Between f32 and bf16, rounding to the nearest. A tensor of that type is returned as it is.
Tensor cast(const Scope& scope, const Tensor& x, DType dtype);

// Passes NaN on.
Tensor relu(const Scope& scope, const Tensor& x);

}  // namespace cairn
