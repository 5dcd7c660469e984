#pragma once

#include "models/options.h"
#include "models/ports.h"

namespace cairn {

// The shape of one part of a batch. The capacities matter in training only.
struct BatchShape {
  Index images = 1;
  Index height = 0;  // both multiples of 32
  Index width = 0;
  Index objects = 1;  // of one image
  Index polygons = 1;
  Index points = 1;
  Index chart_points = 1;  // of one object
};

// Each fills an empty graph, optimises it, and declares every parameter of the model, under Detectron2's names.
// The training graph is the forward and the backward pass, and leaves its gradients in the store.
void build_training(Graph& graph, const ModelOptions& options, const BatchShape& shape);
// The training graph's losses alone.
void build_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape);
void build_inference(Graph& graph, const ModelOptions& options, const BatchShape& shape);

}  // namespace cairn
