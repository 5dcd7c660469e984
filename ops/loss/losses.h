#pragma once

// Each loss is an f32[1]: a sum over the live rows, over a divisor, and 0 without rows. A loss seeds a backward pass,
// and takes no gradient itself. One that is not finite is a fault. The attribute `divisor` is 0 for the default.

#include <optional>

#include "engine/graph/graph.h"

namespace cairn {

// The mean cross-entropy of logits[R, K] and labels i32[R].
Tensor softmax_loss(const Scope& scope, const Tensor& logits, const Tensor& labels);

// The binary cross-entropy of logits[R, ...] and i32 targets of that shape, 0 or 1. The divisor is by default the
// number of live elements.
Tensor sigmoid_loss(const Scope& scope, const Tensor& logits, const Tensor& targets, std::optional<float> divisor = {});

// |prediction - target|, both [R, K], where `rows` (i32[R] or i32[R, K]) is 1. The divisor is by default the number of
// live rows. An error below `beta` counts as its square over 2 beta, and a larger one as beta / 2 less than it is.
Tensor l1_loss(const Scope& scope, const Tensor& prediction, const Tensor& target, const Tensor& rows,
               std::optional<float> divisor = {}, float beta = 0);

}  // namespace cairn
