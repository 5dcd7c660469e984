#pragma once

#include "models/layers/layers.h"
#include "ops/detection/types.h"

namespace cairn {

struct RpnOptions {
  std::vector<double> anchor_sizes{32, 64, 128, 256, 512};  // one for each level
  std::vector<double> aspect_ratios{0.5, 1, 2};             // up to 16
  int samples = 256;
  double positive_fraction = 0.5;
  int pre_nms = 2000;   // of each level
  int post_nms = 1000;  // of each image
  int test_pre_nms = 1000;
  int test_post_nms = 1000;
};

// Region Proposal Network (Ren et al., 2015).
class Rpn {
 public:
  Rpn(const Scope& scope, Pyramid pyramid, const RpnOptions& options);

  // Each image's best boxes, after NMS within each level.
  BoxLists propose(const Tensor& sizes, Index pre_nms, Index post_nms) const;
  std::vector<Loss> losses(const Truth& truth, const Tensor& random_key) const;

 private:
  Scope scope_;
  Pyramid pyramid_;
  RpnOptions options_;
  Tensor anchors_;
  Affine conv_;
  Affine objectness_;
  Affine deltas_;
};

}  // namespace cairn
