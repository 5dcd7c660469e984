#include "ops/detection/rois.h"

#include "engine/runtime/binder.h"
#include "ops/detection/rois_kernels.h"

namespace cairn {

const Op kAppendTruth{"append_truth"};
const Op kTakeRois{"take_rois"};
const Op kRefineBoxes{"refine_boxes"};

BoxLists append_truth(const Scope& scope, const BoxLists& lists, const Truth& truth) {
  NodeBuilder node(scope, kAppendTruth);
  const Index images = truth.boxes[0];
  declare(node, lists, images);
  declare(node, Truth{truth.boxes, {}, truth.counts});
  const Index length = lists.boxes[1] + truth.boxes[1];
  BoxLists joined{node.output(DType::f32, {images, length, 4}), node.output(DType::i32, {images, length})};
  node.on_bind([=](Binder& b) {
    b.launch(Binder::items(images * length),
             AppendTruth{view_of(b, lists), view_of(b, truth), b.data(joined.boxes), b.ints(joined.live)});
  });
  return joined;
}

Rois take_rois(const Scope& scope, const Tensor& boxes, const Tensor& rows, Index images) {
  NodeBuilder node(scope, kTakeRois, {{"images", images}});
  const BoxLists lists{boxes};
  declare(node, lists, images);
  node.input("rows", rows, DType::i32, {kAny});
  Rois rois{node.output_per_row(rows, DType::f32, {4}), node.output_per_row(rows, DType::i32)};
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(rows),
             TakeRois{view_of(b, lists), b.indices(rows, images * boxes[1]), b.data(rois.boxes), b.ints(rois.images)});
  });
  return rois;
}

RefinedBoxes refine_boxes(const Scope& scope, const Rois& rois, const Tensor& deltas, const Tensor& sizes,
                          DeltaWeights weights) {
  NodeBuilder node(scope, kRefineBoxes, {{"centre_weight", weights.centre}, {"size_weight", weights.size}});
  node.stop_gradient();  // a stage takes the boxes of the one before as given
  declare(node, rois);
  node.input("deltas", deltas, DType::f32, {rois.boxes[0], kAny});
  node.input("sizes", sizes, DType::f32, {kAny, 2});
  node.require(deltas[1] % 4 == 0, "four deltas for each class");
  const Index classes = deltas[1] / 4;
  RefinedBoxes refined{node.output_per_row(rois.boxes, DType::f32, {deltas[1]}),
                       node.output_per_row(rois.boxes, DType::i32)};
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(rois.boxes, classes), RefineBoxes{boxes_of(b, rois.boxes), b.indices(rois.images, sizes[0]),
                                                      b.floats(deltas), BoxDecoder{weights, b.finite(sizes)}, classes,
                                                      b.data(refined.boxes), b.ints(refined.nonempty)});
  });
  return refined;
}

}  // namespace cairn
