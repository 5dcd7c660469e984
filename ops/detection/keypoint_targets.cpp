#include "ops/detection/keypoint_targets.h"

#include "engine/runtime/binder.h"
#include "ops/detection/keypoint_targets_kernels.h"

namespace cairn {

const Op kKeypointTargets{"keypoint_targets"};

KeypointTargets keypoint_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects,
                                 const Tensor& keypoints, Index side) {
  NodeBuilder node(scope, kKeypointTargets, {{"side", side}});
  node.input("boxes", boxes, DType::f32, {kAny, 4});
  node.input("objects", objects, DType::i32, {boxes[0]});
  node.input("keypoints", keypoints, DType::f32, {kAny, kAny, 3});
  KeypointTargets targets{node.output_per_row(boxes, DType::i32, {keypoints[1]}),
                          node.output_per_row(boxes, DType::i32)};
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(boxes), FindKeypointCells{boxes_of(b, boxes), b.indices(objects, keypoints[0]), b.finite(keypoints),
                                              keypoints[1], side, b.ints(targets.cells), b.ints(targets.usable)});
  });
  return targets;
}

}  // namespace cairn
