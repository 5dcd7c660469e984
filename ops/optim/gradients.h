#pragma once

// These work on flat buffers, f32[M] with M a multiple of kFlatRow. Those that they change are stored tensors.

#include "engine/graph/graph.h"

namespace cairn {

constexpr Index kFlatRow = 64;

// Declares them as an input of the node, and returns their rows.
Index flat_gradients(NodeBuilder& node, const Tensor& gradients);

// sum = (first ? 0 : sum) + gradients * scale, where `first` is i32[1].
Tensor accumulate(const Scope& scope, const Tensor& sum, const Tensor& gradients, const Tensor& first, float scale);

// Makes the first gradient NaN while the fault record is set. Summed over ranks, that stops the step on all of them.
Tensor veto(const Scope& scope, const Tensor& gradients);

// -> f32[1], the L2 norm. One that is not finite is a fault.
Tensor gradient_norm(const Scope& scope, const Tensor& gradients);

// Scales gradients whose `norm` is above the limit down to it. It changes nothing while the fault record is set.
Tensor clip_gradients(const Scope& scope, const Tensor& gradients, const Tensor& norm, float limit);

}  // namespace cairn
