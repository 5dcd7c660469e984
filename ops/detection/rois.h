#pragma once

#include "ops/detection/types.h"

namespace cairn {

// Each image's list, followed by its objects: -> lists of L + G, in which the places past an image's count are zero.
BoxLists append_truth(const Scope& scope, const BoxLists& lists, const Truth& truth);

// boxes[N or 1, L, 4], and rows i32[R] that hold image * L + index.
Rois take_rois(const Scope& scope, const Tensor& boxes, const Tensor& rows, Index images);

struct RefinedBoxes {
  Tensor boxes;     // [R, K * 4]
  Tensor nonempty;  // i32[R]: whether the first of the K has an area
};

// Applies deltas[R, K * 4] to the RoIs, and clips the results to sizes[N, 2]. It has no gradient.
RefinedBoxes refine_boxes(const Scope& scope, const Rois& rois, const Tensor& deltas, const Tensor& sizes,
                          DeltaWeights weights);

}  // namespace cairn
