#pragma once

// What goes into a model's graphs, and what comes out.

#include <string>
#include <vector>

#include "ops/detection/densepose_targets.h"
#include "ops/detection/mask_targets.h"

namespace cairn {

struct Images {
  Tensor pixels;  // u8[N, H, W, 3]
  Tensor sizes;   // [N, 2]: width and height before padding
};

// What the host writes to and reads from a training graph.
struct TrainingPorts {
  Images images;
  Truth truth;
  Outlines outlines;  // these three are each unset without their head
  Tensor keypoints;
  DensePoseTruth charts;
  Tensor random_key;  // see sample_rows
};

// DensePose's outputs over each RoI, before their last, bilinear, doubling in size.
struct ChartMaps {
  Tensor body;   // [R, 56, 56, 2]: the logits of off and on the body
  Tensor parts;  // [R, 56, 56, 25]: those of the background and each part
  Tensor u;      // [R, 56, 56, 25]: for each part
  Tensor v;
};

}  // namespace cairn
