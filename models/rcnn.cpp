#include "models/rcnn.h"

#include <ranges>

#include "engine/graph/autodiff.h"
#include "engine/graph/passes.h"
#include "models/backbones/resnet.h"
#include "models/heads/densepose.h"
#include "models/heads/keypoint.h"
#include "models/heads/mask.h"
#include "models/heads/rpn.h"
#include "ops/nn/pointwise.h"

namespace cairn {
namespace {

Images image_inputs(Graph& graph, const BatchShape& shape) {
  return {graph.input("pixels", DType::u8, {shape.images, shape.height, shape.width, 3}),
          graph.input("sizes", DType::f32, {shape.images, 2})};
}

TrainingPorts training_inputs(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  TrainingPorts ports{.images = image_inputs(graph, shape)};
  ports.truth = {graph.input("boxes", DType::f32, {shape.images, shape.objects, 4}),
                 graph.input("labels", DType::i32, {shape.images, shape.objects}),
                 graph.input("counts", DType::i32, {shape.images})};
  if (options.mask) {
    ports.outlines = {graph.input("mask.points", DType::f32, {shape.points, 2}),
                      graph.input("mask.polygon_starts", DType::i32, {shape.polygons + 1}),
                      graph.input("mask.object_starts", DType::i32, {shape.images * shape.objects + 1})};
  }
  const Index objects = shape.images * shape.objects;
  if (options.keypoints) {
    ports.keypoints = graph.input("keypoints", DType::f32, {objects, options.keypoints->count, 3});
  }
  if (options.densepose) {
    ports.charts = {
        graph.input("densepose.points", DType::f32, {objects, shape.chart_points, 4}),
        graph.input("densepose.parts", DType::i32, {objects, shape.chart_points}),
        graph.input("densepose.bodies", DType::i32, {objects, DensePoseTruth::kSide, DensePoseTruth::kSide / 32})};
  }
  ports.random_key = graph.input("random_key", DType::i32, {3});
  return ports;
}

Pyramid backbone(const Scope& model, const Images& images, const ModelOptions& options) {
  const Tensor image = normalize_image(model / "image", images.pixels, images.sizes, options.pixels, options.storage);
  return fpn(model / "backbone", resnet(model / "backbone.bottom_up", image, options.backbone), options.fpn);
}

// The heads read p2 to p5. Only the RPN reads p6.
Pyramid head_levels(const Pyramid& pyramid) { return {pyramid.begin(), pyramid.end() - 1}; }

void add_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  const Scope model(graph);
  TrainingPorts ports = training_inputs(graph, options, shape);
  const Pyramid pyramid = backbone(model, ports.images, options);
  const Rpn rpn(model / "proposal_generator", pyramid, options.rpn);
  const BoxLists proposals = rpn.propose(ports.images.sizes, options.rpn.pre_nms, options.rpn.post_nms);
  graph.losses = rpn.losses(ports.truth, ports.random_key);

  const Scope heads = model / "roi_heads";
  const Pyramid features = head_levels(pyramid);
  const BoxTraining boxes = box_losses(heads, features, proposals, ports, options);
  graph.losses.insert(graph.losses.end(), boxes.losses.begin(), boxes.losses.end());
  if (options.mask) {
    graph.losses.push_back(mask_loss(heads / "mask_head", features, boxes.foreground, ports.outlines, options));
  }
  if (options.keypoints) {
    graph.losses.push_back(
        keypoint_loss(heads / "keypoint_head", features, boxes.foreground, ports.keypoints, *options.keypoints));
  }
  if (options.densepose) {
    const std::vector<Loss> losses = densepose_losses(heads, features, boxes.foreground, ports, *options.densepose);
    graph.losses.insert(graph.losses.end(), losses.begin(), losses.end());
  }

  graph.keep(graph.counters["foreground_rois"] = {boxes.foreground.labels.count, DType::i32, {1}});
  for (const Loss& loss : graph.losses) graph.keep(loss.value);
}

}  // namespace

void build_training(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  add_losses(graph, options, shape);
  differentiate_parameters(graph, graph.losses | std::views::transform(&Loss::value) | std::ranges::to<std::vector>(),
                           add);
  optimize(graph);
}

void build_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  add_losses(graph, options, shape);
  optimize(graph);
}

void build_inference(Graph& graph, const ModelOptions& options, const BatchShape& shape) {
  const Scope model(graph);
  const Images images = image_inputs(graph, shape);
  const Pyramid pyramid = backbone(model, images, options);
  const Rpn rpn(model / "proposal_generator", pyramid, options.rpn);
  const BoxLists proposals = rpn.propose(images.sizes, options.rpn.test_pre_nms, options.rpn.test_post_nms);

  const Scope heads = model / "roi_heads";
  const Pyramid features = head_levels(pyramid);
  const BoxDetections found = detect_boxes(heads, features, proposals, images.sizes, options);
  graph.output("boxes", found.rois.boxes);
  graph.output("images", found.rois.images);
  graph.output("scores", found.scores);
  graph.output("labels", found.labels);
  if (options.mask)
    graph.output("masks", mask_logits(heads / "mask_head", features, found.rois, found.labels, options));
  if (options.keypoints) {
    graph.output("heatmaps", keypoint_heatmaps(heads / "keypoint_head", features, found.rois, *options.keypoints));
  }
  if (options.densepose) {
    const auto [body, parts, u, v] = densepose_maps(heads, features, found.rois, *options.densepose);
    graph.output("body", body);
    graph.output("parts", parts);
    graph.output("u", u);
    graph.output("v", v);
  }
  optimize(graph);
}

}  // namespace cairn
