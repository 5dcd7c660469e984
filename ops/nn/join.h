#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// a[A, ...], b[B, ...] -> dtype[rows, ...]: the rows of a, those of b, and then zeros. It has no gradient.
Tensor join_rows(const Scope& scope, const Tensor& a, const Tensor& b, Index rows, DType dtype);

}  // namespace cairn
