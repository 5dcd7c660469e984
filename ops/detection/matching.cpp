#include "ops/detection/matching.h"

#include "engine/runtime/binder.h"
#include "ops/detection/matching_kernels.h"

namespace cairn {

const Op kLabelBoxes{"label_boxes"};
const Op kMatchRois{"match_rois"};

Tensor label_boxes(const Scope& scope, const BoxLists& lists, const Truth& truth, const LabelOptions& options) {
  NodeBuilder node(scope, kLabelBoxes,
                   {{"negative_below", options.negative_below},
                    {"positive_from", options.positive_from},
                    {"keep_best", options.keep_best}});
  const Index images = truth.boxes[0];
  declare(node, lists, images);
  declare(node, Truth{truth.boxes, {}, truth.counts});
  const Index blocks = ceil_div(lists.boxes[1], BoxPlanes::kBlock);
  Tensor labels = node.output(DType::i32, {images, lists.boxes[1]});
  const bool shared = lists.boxes[0] == 1 && !lists.live;
  const Tensor split = node.scratch(DType::f32, {shared ? 1 : images, blocks, 4, BoxPlanes::kBlock});
  const Tensor peaks = options.keep_best ? node.scratch(DType::i32, {images * truth.boxes[1]}) : Tensor{};
  node.on_bind([=](Binder& b) {
    const BoxPlanes planes{b.data(split), blocks, shared};
    const BestOverlaps best{b.ints(peaks)};
    const Work each_block = Binder::items(images * blocks, BoxPlanes::kBlock);
    b.launch(b.rows(split, blocks), SplitBoxes{view_of(b, lists), planes});
    if (peaks) {
      b.launch(b.rows(peaks), ClearBestOverlaps{best});
      b.launch(each_block, FindBestOverlaps{planes, view_of(b, truth), best});
    }
    b.launch(each_block, LabelBoxes{view_of(b, lists), planes, view_of(b, truth), best, options.negative_below,
                                    options.positive_from, b.ints(labels)});
  });
  return labels;
}

Targets match_rois(const Scope& scope, const Rois& rois, const Truth& truth, const MatchOptions& options) {
  NodeBuilder node(scope, kMatchRois,
                   {{"iou", options.iou},
                    {"classes", options.classes},
                    {"centre_weight", options.weights.centre},
                    {"size_weight", options.weights.size}});
  declare(node, rois);
  declare(node, truth);
  Targets targets{node.output_per_row(rois.boxes, DType::i32), node.output_per_row(rois.boxes, DType::i32),
                  node.output_per_row(rois.boxes, DType::i32), node.output_per_row(rois.boxes, DType::f32, {4})};
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(rois.boxes), MatchRois{boxes_of(b, rois.boxes), b.indices(rois.images, truth.boxes[0]),
                                           view_of(b, truth), b.indices(truth.labels, options.classes), options.iou,
                                           options.weights, b.ints(targets.foreground), b.ints(targets.labels),
                                           b.ints(targets.objects), b.data(targets.deltas)});
  });
  return targets;
}

}  // namespace cairn
