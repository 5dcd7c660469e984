#pragma once

#include "models/heads/box.h"
#include "models/layers/layers.h"
#include "ops/detection/mask_targets.h"

namespace cairn {

constexpr Index kMaskSide = 28;

// Mask R-CNN (He et al., 2017) -> [R, kMaskSide, kMaskSide]: each RoI's logits for its own label.
Tensor mask_logits(const HeadInputs& in, ConvStack size);
Loss mask_loss(const HeadInputs& in, ConvStack size, const Outlines& outlines);

}  // namespace cairn
