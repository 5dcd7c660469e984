#pragma once

#include "models/options.h"
#include "models/ports.h"
#include "ops/detection/matching.h"

namespace cairn {

// The first stage's RoIs that are on an object, which the other heads train on.
struct Foreground {
  Rois rois;
  Tensor labels;   // i32[R]
  Tensor objects;  // i32[R]: see Targets
};

struct BoxTraining {
  std::vector<Loss> losses;
  Foreground foreground;
};

struct BoxDetections {
  Rois rois;
  Tensor scores;
  Tensor labels;
};

// Fast R-CNN (Girshick, 2015) or, with several stages, Cascade R-CNN (Cai and Vasconcelos, 2018): each stage refines
// the boxes of the one before, and is trained at a stricter overlap.
BoxTraining box_losses(const Scope& scope, const Pyramid& features, const BoxLists& proposals,
                       const TrainingPorts& batch, const ModelOptions& options);
BoxDetections detect_boxes(const Scope& scope, const Pyramid& features, const BoxLists& proposals, const Tensor& sizes,
                           const ModelOptions& options);

}  // namespace cairn
