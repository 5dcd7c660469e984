#pragma once

#include "models/heads/box.h"
#include "models/layers/layers.h"
#include "ops/detection/densepose_targets.h"

namespace cairn {

// DensePose's outputs over each RoI, before their last, bilinear, doubling in size.
struct DensePoseMaps {
  static constexpr int kSide = 56;

  Tensor body;   // [R, kSide, kSide, 2]: the logits of off and on the body
  Tensor parts;  // [R, kSide, kSide, 25]: those of the background and each part
  Tensor u;      // [R, kSide, kSide, 25]: for each part
  Tensor v;
};

// DensePose R-CNN (Güler et al., 2018), with the decoder of Panoptic FPN (Kirillov et al., 2019) before its RoIs.
DensePoseMaps densepose_maps(const HeadInputs& in, ConvStack size);
std::vector<Loss> densepose_losses(HeadInputs in, ConvStack size, const DensePoseTruth& truth);

}  // namespace cairn
