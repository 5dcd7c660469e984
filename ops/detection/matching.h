#pragma once

#include "ops/detection/types.h"

namespace cairn {

struct LabelOptions {
  float negative_below = 0.5F;
  float positive_from = 0.5F;
  bool keep_best = false;  // each object also makes positives of the boxes that overlap it most, if by more than 0
};

// -> i32[N, L], from each box's best IoU with its image's objects: 1 positive, 0 negative, -1 neither or not live.
Tensor label_boxes(const Scope& scope, const BoxLists& lists, const Truth& truth, const LabelOptions& options);

// For each RoI, the object of its image that it overlaps most: the first, on a tie.
struct Targets {
  Tensor foreground;  // i32[R]: 1 where that IoU is above 0 and reaches the threshold
  Tensor labels;      // i32[R]: the object's label for the foreground, else `classes`
  Tensor objects;     // i32[R]: image * G + object; the image's first place where nothing overlaps
  Tensor deltas;      // [R, 4]: from the RoI to the object; zero where nothing overlaps
};

struct MatchOptions {
  float iou = 0.5F;
  Index classes = 1;
  DeltaWeights weights;
};

Targets match_rois(const Scope& scope, const Rois& rois, const Truth& truth, const MatchOptions& options);

}  // namespace cairn
