#include "ops/detection/mask_targets.h"

#include "engine/runtime/binder.h"
#include "ops/detection/mask_targets_kernels.h"

namespace cairn {

const Op kMaskTargets{"mask_targets"};

Tensor mask_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects, const Outlines& outlines,
                    Index side) {
  NodeBuilder node(scope, kMaskTargets, {{"side", side}});
  node.input("boxes", boxes, DType::f32, {kAny, 4});
  node.input("objects", objects, DType::i32, {boxes[0]});
  node.input("points", outlines.points, DType::f32, {kAny, 2});
  node.input("polygon_starts", outlines.polygon_starts, DType::i32, {kAny});
  node.input("object_starts", outlines.object_starts, DType::i32, {kAny});
  node.require(side <= 64, "a side of at most 64");
  Tensor targets = node.output_per_row(boxes, DType::i32, {side, side});
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(targets, side), MaskTargets{boxes_of(b, boxes), b.indices(objects, outlines.object_starts[0] - 1),
                                                b.indices(outlines.object_starts, outlines.polygon_starts[0]),
                                                b.indices(outlines.polygon_starts, outlines.points[0] + 1),
                                                b.finite(outlines.points), side, b.ints(targets)});
  });
  return targets;
}

}  // namespace cairn
