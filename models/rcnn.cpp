#include "models/rcnn.h"

#include <ranges>

#include "engine/graph/autodiff.h"
#include "engine/graph/passes.h"
#include "models/fpn.h"
#include "ops/nn/pointwise.h"

namespace cairn {
namespace {

// What training and inference share.
struct Trunk {
  Rpn rpn;
  HeadInputs heads;
};

Trunk add_trunk(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  const Scope model(graph);
  const Tensor pixels = graph.input("pixels", DType::u8, {shape.images, shape.height, shape.width, 3});
  const Tensor sizes = graph.input("sizes", DType::f32, {shape.images, 2});
  const Tensor image = options.backbone->preprocess(model / "image", pixels, sizes, options.pixels, options.storage);
  const Pyramid pyramid =
      fpn(model / "backbone", options.backbone->build(model / "backbone.bottom_up", image), options.fpn_channels);
  return {Rpn(model / "proposal_generator", pyramid, options.rpn),
          {model / "roi_heads", {pyramid.begin(), pyramid.end() - 1}, sizes, options.classes}};
}

void add_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads) {
  auto [rpn, heads] = add_trunk(graph, options, shape);
  heads.truth = {graph.input("boxes", DType::f32, {shape.images, shape.objects, 4}),
                 graph.input("labels", DType::i32, {shape.images, shape.objects}),
                 graph.input("counts", DType::i32, {shape.images})};
  heads.random_key = graph.input("random_key", DType::i32, {3});

  const BoxLists proposals = rpn.propose(heads.sizes, options.rpn.pre_nms, options.rpn.post_nms);
  graph.losses = rpn.losses(heads.truth, heads.random_key);
  graph.losses.append_range(box_losses(heads, proposals, options.box));
  add_heads(heads);

  graph.keep(graph.counters["foreground_rois"] = {heads.labels.count, DType::i32, {1}});
  for (const Loss& loss : graph.losses) graph.keep(loss.value);
}

}  // namespace

void build_training(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads) {
  add_losses(graph, options, shape, add_heads);
  differentiate_parameters(graph, graph.losses | std::views::transform(&Loss::value) | std::ranges::to<std::vector>(),
                           add);
  optimize(graph);
}

void build_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads) {
  add_losses(graph, options, shape, add_heads);
  optimize(graph);
}

void build_inference(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads) {
  auto [rpn, heads] = add_trunk(graph, options, shape);
  const BoxLists proposals = rpn.propose(heads.sizes, options.rpn.test_pre_nms, options.rpn.test_post_nms);
  graph.output("scores", detect_boxes(heads, proposals, options.box, options.detections));
  graph.output("boxes", heads.rois.boxes);
  graph.output("images", heads.rois.images);
  graph.output("labels", heads.labels);
  add_heads(heads);
  optimize(graph);
}

}  // namespace cairn
