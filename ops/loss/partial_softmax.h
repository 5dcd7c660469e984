#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// A loss, as in losses.h: `weight` times the mean cross-entropy along the third axis of logits[R, A, K, B].
// `labels` is i32[R, A * B]. The label K leaves its place out of the mean, which is 0 if none remains.
Tensor partial_softmax_loss(const Scope& scope, const Tensor& logits, const Tensor& labels, float weight = 1);

}  // namespace cairn
