#pragma once

#include <vector>

#include "ops/detection/types.h"

namespace cairn {

struct BoxOptions {
  std::vector<double> stage_ious{0.5};  // more than one is Cascade R-CNN
  int samples = 512;
  double positive_fraction = 0.25;
  int hidden = 1024;
  double smooth_l1 = 0;       // the error below which the box loss is quadratic
  bool legacy_align = false;  // see RoiAlignOptions
};

struct DetectionOptions {
  double min_score = 0.05;
  double nms = 0.5;
  int limit = 100;
};

// What a head is built on.
struct HeadInputs {
  Scope scope;       // of all the heads
  Pyramid features;  // p2 to p5
  Tensor sizes;      // [N, 2]: each image's width and height before padding
  int classes = 0;
  Truth truth;        // like the next, only in training
  Tensor random_key;  // see sample_rows

  // The box head gives these to the others: the detections or, in training, its first stage's RoIs on an object.
  Rois rois;
  Tensor labels;   // i32[R]
  Tensor objects;  // i32[R], in training: see Targets
};

// Fast R-CNN (Girshick, 2015) or, with several stages, Cascade R-CNN (Cai and Vasconcelos, 2018): each stage refines
// the boxes of the one before, and is trained at a stricter overlap.
std::vector<Loss> box_losses(HeadInputs& in, const BoxLists& proposals, const BoxOptions& options);
// -> [R]: the detections' scores.
Tensor detect_boxes(HeadInputs& in, const BoxLists& proposals, const BoxOptions& options,
                    const DetectionOptions& wanted);

}  // namespace cairn
