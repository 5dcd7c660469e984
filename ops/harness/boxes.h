#pragma once

// Inputs and box arithmetic that the detection cases share.

#include <array>

#include "ops/detection/types.h"
#include "ops/harness/trial.h"

namespace cairn::selftest {

using Corners = std::array<double, 4>;

// Box i of an array, whatever its shape.
Corners box_at(const Array& boxes, Index i);
void set_box(Array& boxes, Index i, const Corners& box);

double area_of(const Corners& box);
// Rounded to f32, so that it ties with thresholds as it does in Detectron2. 0 without an overlap.
float iou_of(const Corners& a, const Corners& b);

// Detectron2's Box2BoxTransform. A box grows by at most 1000 / 16.
Corners deltas_between(const Corners& from, const Corners& to, DeltaWeights weights);
Corners moved_by(const Corners& box, const Corners& deltas, DeltaWeights weights);
Corners clipped(const Corners& box, const Array& sizes, Index image);

// Boxes in and around an image of about 64 x 48. Their corners lie on a coarse grid, so overlaps are exact and often
// tie.
Input& grid_boxes(Trial& t, const Axes& axes);
// Two images' widths and heights.
Input& image_sizes(Trial& t);
// Indices of images, in rising order.
Input& roi_images(Trial& t, Axis rows, Index images);

// The objects of three images, the second of which has none.
struct TruthInputs {
  static constexpr Index kImages = 3;
  static constexpr Index kObjects = 7;
  static constexpr Index kClasses = 4;

  explicit TruthInputs(Trial& t);
  operator Truth() const { return {boxes, labels, counts}; }  // NOLINT(*-explicit-*)

  Input& boxes;
  Input& labels;
  Input& counts;
};

// A list for each of those images, or one that they share.
struct ListInputs {
  ListInputs(Trial& t, Index length);
  operator BoxLists() const { return {boxes, live != nullptr ? live->tensor : Tensor{}}; }  // NOLINT(*-explicit-*)

  Corners box(Index image, Index i) const { return box_at(boxes, image % boxes.rows() * boxes.length(1) + i); }
  bool is_live(Index image, Index i) const { return live == nullptr || (*live)(image, i) == 1; }

  Input& boxes;
  const Input* live = nullptr;
};

}  // namespace cairn::selftest
