#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// logits[R, K] -> each row's probabilities, times `scale`. It has no gradient: training uses softmax_loss.
Tensor softmax(const Scope& scope, const Tensor& logits, float scale);

}  // namespace cairn
