#pragma once

// The detector: a backbone, the FPN, the RPN, the box head, and any further heads.

#include <functional>

#include "models/backbones/backbone.h"
#include "models/heads/box.h"
#include "models/heads/rpn.h"

namespace cairn {

struct ModelOptions {
  int classes = 0;
  DType storage = DType::f32;  // of activations: f32 or bf16
  PixelStatistics pixels;
  Polymorphic<Backbone> backbone = all_backbones().front();
  int fpn_channels = 256;
  RpnOptions rpn;
  BoxOptions box;
  DetectionOptions detections;
};

// Of one micro-batch.
struct BatchShape {
  Index images = 1;
  Index height = 0;  // both multiples of 32
  Index width = 0;
  Index objects = 1;  // the capacity for one image, in training
};

// Adds the further heads' losses or outputs to the graph.
using AddHeads = std::function<void(const HeadInputs&)>;

// Each fills an empty graph, optimises it, and declares every parameter of the model, under Detectron2's names. All
// take the inputs "pixels" and "sizes". The first two also take "boxes", "labels", "counts" and "random_key".
// The forward and the backward pass. It leaves its gradients in the store.
void build_training(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads);
void build_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads);
// Its outputs "boxes", "images", "scores" and "labels" are ordered by image, and then by falling score.
void build_inference(Graph& graph, const ModelOptions& options, const BatchShape& shape, const AddHeads& add_heads);

}  // namespace cairn
