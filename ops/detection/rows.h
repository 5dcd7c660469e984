#pragma once

#include "ops/detection/types.h"

namespace cairn {

// The places of the ones in `flags` (i32, 0 or 1, any shape, counted or not), in rising order.
// -> counted i32[capacity]. More ones than that is a fault.
Tensor select_rows(const Scope& scope, const Tensor& flags, Index capacity);

// table[M, ...] of f32 or i32, rows i32[R] -> [R, ...]. It has no gradient.
Tensor gather_rows(const Scope& scope, const Tensor& table, const Tensor& rows);

Rois gather_rois(const Scope& scope, const Rois& rois, const Tensor& rows);

}  // namespace cairn
