#pragma once

#include "engine/graph/graph.h"

namespace cairn {

// x[N, H, W, C] -> [N, 2H, 2W, C], bilinear between pixel centres, with the border repeated.
Tensor upsample_bilinear(const Scope& scope, const Tensor& x);

// Reads upsample_bilinear(x) at a few places, without computing the rest. x is f32[R, H, W, C], and places[R, P, 2]
// holds x and y, whole at the centres of the fine pixels. -> [R, P, C].
// With `picks` (i32[R, P]) it reads only that channel, or gives 0 for the channel C. -> [R, P].
Tensor sample_upsampled(const Scope& scope, const Tensor& x, const Tensor& places, const Tensor& picks = {});

}  // namespace cairn
