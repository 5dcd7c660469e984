#pragma once

#include <string>
#include <vector>

#include "models/options.h"
#include "ops/detection/chart_targets.h"
#include "ops/detection/mask_targets.h"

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

struct Images {
  Tensor pixels;  // u8[N, H, W, 3]
  Tensor sizes;   // [N, 2]: width and height before padding
};

struct Loss {
  std::string name;
  Tensor value;
};

// What the host writes to and reads from a training graph.
struct TrainingPorts {
  Images images;
  Truth truth;
  Outlines outlines;  // these three are each unset without their head
  Tensor keypoints;
  Charts charts;
  Tensor draws;  // see sample_rows
  std::vector<Loss> losses;
  Tensor foreground;  // i32[1]: how many of the first stage's RoIs are on an object
};

// DensePose's outputs over each RoI, before their last, bilinear, doubling in size.
struct ChartMaps {
  Tensor body;   // [R, 56, 56, 2]: the logits of off and on the body
  Tensor parts;  // [R, 56, 56, 25]: those of the background and each part
  Tensor u;      // [R, 56, 56, 25]: for each part
  Tensor v;
};

// D detections of the whole batch, by image and then by falling score. All are counted.
struct InferencePorts {
  Images images;
  Rois detections;
  Tensor scores;    // [D]
  Tensor labels;    // i32[D]
  Tensor masks;     // [D, 28, 28] logits over each box; like the next two, unset without its head
  Tensor heatmaps;  // [D, 56, 56, K]
  ChartMaps charts;
};

// Each fills an empty graph, optimises it, and declares every parameter of the model, under Detectron2's names.
// The training graph is the forward and the backward pass, and leaves its gradients in the store.
TrainingPorts build_training(Graph& graph, const ModelOptions& options, const BatchShape& shape);
// The training graph's losses alone.
TrainingPorts build_losses(Graph& graph, const ModelOptions& options, const BatchShape& shape);
InferencePorts build_inference(Graph& graph, const ModelOptions& options, const BatchShape& shape);

}  // namespace cairn
