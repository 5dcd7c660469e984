#pragma once

#include "ops/detection/types.h"

namespace cairn {

// DensePose's annotations, of up to P points on each object. All are relative to the object's box.
struct DensePoseTruth {
  static constexpr Index kLabels = 25;  // the background and 24 parts
  static constexpr Index kSide = 256;   // S in DensePose-COCO

  Tensor points;  // [N * G, P, 4]: x and y from 0 to 1, then u and v
  Tensor parts;   // i32[N * G, P]; kLabels after the last point
  Tensor bodies;  // i32[N * G, S, S / 32]: a mask of S x S bits, the lowest bit leftmost
};

struct DensePoseTargets {
  Tensor usable;   // i32[R]: whether the object has points, and the RoI overlaps it enough
  Tensor places;   // [R, P, 2], in cells
  Tensor parts;    // i32[R, P]; kLabels for a point that is absent or outside the RoI
  Tensor on_body;  // i32[R, P]: whether that is one of the 24 parts
  Tensor u;        // [R, P]
  Tensor v;
  Tensor body;  // i32[R, side * side], 0 or 1
};

struct DensePoseTargetOptions {
  Index side = 112;
  float above_iou = 0.7F;
};

// Moves the annotations of each of `objects` (i32[R]) from its own box (truth_boxes[N, G, 4]) to a grid over its RoI
// (boxes[R, 4]).
DensePoseTargets densepose_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects,
                                   const Tensor& truth_boxes, const DensePoseTruth& truth,
                                   const DensePoseTargetOptions& options);

}  // namespace cairn
