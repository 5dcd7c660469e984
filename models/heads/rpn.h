#pragma once

#include "models/layers.h"
#include "models/ports.h"

namespace cairn {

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
