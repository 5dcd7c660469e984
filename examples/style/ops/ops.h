#pragma once

// What style transfer needs beyond ops/. All tensors are f32, and none has a count.

#include "engine/graph/graph.h"

namespace cairn::style {

// x[N, H, W, C] -> [N, H / 2, W / 2, C], rounded down: the mean of each 2x2 block.
Tensor average_pool(const Scope& scope, const Tensor& x);

// x[T, C] -> [T - width + 1, width * C]: each run of `width` rows. A linear layer over these is a 1-D convolution.
Tensor unfold(const Scope& scope, const Tensor& x, Index width);

// x[..., C] -> [C, C]: the mean over all positions of the product of each two channels.
Tensor gram(const Scope& scope, const Tensor& x);

// The rest are losses, as in ops/loss/losses.h.

// weight * scale[0] * the sum of (x - target)^2. Only x has a gradient.
Tensor squared_error(const Scope& scope, const Tensor& x, const Tensor& target, const Tensor& scale, float weight);

// x[N, H, W, C] -> weight * the mean of each value's squared differences from those below it and to its right.
Tensor total_variation(const Scope& scope, const Tensor& x, float weight);

}  // namespace cairn::style
