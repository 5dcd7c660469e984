#pragma once

#include "engine/graph.h"

namespace cairn {

Tensor add(const Scope& scope, const Tensor& x, const Tensor& addend);

// Passes NaN on.
Tensor relu(const Scope& scope, const Tensor& x);

}  // namespace cairn
