#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// The constants of a frozen batch norm, each [K].
struct FrozenNorm {
  Tensor weight;
  Tensor bias;
  Tensor mean;
  Tensor variance;
};

struct FoldedWeights {
  Tensor weight;
  Tensor bias;
};

// The weight[K, ...] and bias[K] of one convolution that equals `weight`'s followed by the norm, with epsilon 1e-5.
// Only `weight` has a gradient.
FoldedWeights fold_norm(const Scope& scope, const Tensor& weight, const FrozenNorm& norm, DType storage);

}  // namespace cairn
