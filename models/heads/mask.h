#pragma once

#include "models/heads/box.h"

namespace cairn {

// Mask R-CNN (He et al., 2017) -> [R, 28, 28]: each RoI's logits for its own label.
Tensor mask_logits(const Scope& scope, const Pyramid& features, const Rois& rois, const Tensor& labels,
                   const ModelOptions& options);

Loss mask_loss(const Scope& scope, const Pyramid& features, const Foreground& foreground, const Outlines& outlines,
               const ModelOptions& options);

}  // namespace cairn
