#pragma once

#include "models/heads/box.h"

namespace cairn {

// Keypoint R-CNN (He et al., 2017, section 5) -> f32[R, 56, 56, K]: the logits of each keypoint's place in each RoI.
Tensor keypoint_heatmaps(const Scope& scope, const Pyramid& features, const Rois& rois, const KeypointOptions& options);

Loss keypoint_loss(const Scope& scope, const Pyramid& features, const Foreground& foreground, const Tensor& keypoints,
                   const KeypointOptions& options);

}  // namespace cairn
