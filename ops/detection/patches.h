#pragma once

#include "ops/detection/types.h"

namespace cairn {

struct Patches {
  Tensor features;  // [R, 3, 3, C]; zero outside the level
  Tensor ratios;    // i32[R]: which of its pixel's anchors each is
};

// What a 3x3 convolution sees at some anchors. rows i32[R] hold image * L + anchor, in make_anchors' order.
// The gradient needs the rows ordered by image, as sample_rows gives them.
Patches gather_patches(const Scope& scope, const Pyramid& pyramid, const Tensor& rows, Index anchors_per_pixel);

}  // namespace cairn
