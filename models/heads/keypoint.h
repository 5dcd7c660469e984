#pragma once

#include "models/heads/box.h"
#include "models/layers/layers.h"

namespace cairn {

constexpr Index kHeatmapSide = 56;

// Keypoint R-CNN (He et al., 2017, section 5) -> f32[R, kHeatmapSide, kHeatmapSide, K]: the logits of each of K
// keypoints' place in each RoI.
Tensor keypoint_heatmaps(const HeadInputs& in, ConvStack size, Index count);
// `keypoints` is [N * G, K, 3]: x, y, and 1 where it is labelled.
Loss keypoint_loss(HeadInputs in, ConvStack size, const Tensor& keypoints);

}  // namespace cairn
