#include "ops/detection/densepose_targets.h"

#include "engine/runtime/binder.h"
#include "ops/detection/densepose_targets_kernels.h"

namespace cairn {

const Op kDensePoseTargets{"densepose_targets"};

DensePoseTargets densepose_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects,
                                   const Tensor& truth_boxes, const DensePoseTruth& truth,
                                   const DensePoseTargetOptions& options) {
  NodeBuilder node(scope, kDensePoseTargets, {{"side", options.side}, {"above_iou", options.above_iou}});
  const Index all_objects = truth_boxes.size() / 4;
  const Index points = truth.points[1];
  const Index bits = 32 * truth.bodies[2];
  node.input("boxes", boxes, DType::f32, {kAny, 4});
  node.input("objects", objects, DType::i32, {boxes[0]});
  node.input("truth_boxes", truth_boxes, DType::f32, {kAny, kAny, 4});
  node.input("points", truth.points, DType::f32, {all_objects, points, 4});
  node.input("parts", truth.parts, DType::i32, {all_objects, points});
  node.input("bodies", truth.bodies, DType::i32, {all_objects, bits, kAny});
  const auto output = [&](DType dtype, const Shape& row) { return node.output_per_row(boxes, dtype, row); };
  DensePoseTargets out{.usable = output(DType::i32, {}),
                       .places = output(DType::f32, {points, 2}),
                       .parts = output(DType::i32, {points}),
                       .on_body = output(DType::i32, {points}),
                       .u = output(DType::f32, {points}),
                       .v = output(DType::f32, {points}),
                       .body = output(DType::i32, {options.side * options.side})};
  node.on_bind([=](Binder& b) {
    const MatchedBoxes matched{boxes_of(b, boxes), b.indices(objects, all_objects), boxes_of(b, truth_boxes)};
    b.launch(
        b.rows(boxes, points),
        PlaceDensePosePoints{matched, b.finite(truth.points), b.indices(truth.parts, DensePoseTruth::kLabels + 1),
                             points, static_cast<float>(options.side), options.above_iou, b.ints(out.usable),
                             b.data(out.places), b.ints(out.parts), b.ints(out.on_body), b.data(out.u), b.data(out.v)});
    b.launch(b.rows(boxes, out.body[1]),
             ResampleBodies{matched, b.data<std::uint32_t>(truth.bodies), bits, options.side, b.ints(out.body)});
  });
  return out;
}

}  // namespace cairn
