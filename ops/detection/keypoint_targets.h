#pragma once

#include "ops/detection/types.h"

namespace cairn {

struct KeypointTargets {
  Tensor cells;   // i32[R, K]: row * side + column, or side * side for a keypoint that is unlabelled or outside
  Tensor usable;  // i32[R]: whether any keypoint has a cell
};

// Finds the keypoints of each of `objects` (i32[R]) in a heatmap over its box (boxes[R, 4]).
// keypoints[N * G, K, 3] holds x, y, and a number that is positive where the keypoint is labelled.
KeypointTargets keypoint_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects,
                                 const Tensor& keypoints, Index side);

}  // namespace cairn
