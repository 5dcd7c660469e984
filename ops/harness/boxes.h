#pragma once

// Inputs and box arithmetic that the detection cases share.

#include <array>

#include "ops/detection/types.h"
#include "ops/harness/case.h"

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

// Boxes with sides of 16 or 32 and whole corners, in which the arithmetic is exact.
inline Input& even_boxes(Trial& t, const Axes& axes) {
  Input& boxes = t.zeros(axes);
  boxes.role = Role::box;
  for (Index i = 0; i < boxes.size() / 4; ++i) {
    const auto x = static_cast<double>(t.below(3));
    const auto y = static_cast<double>(t.below(3));
    set_box(boxes, i, {x, y, x + (i % 4 == 3 ? 16 : 32), y + 16});
  }
  return boxes;
}

// Of two images.
struct PyramidInputs {
  PyramidInputs(Trial& t, Index count, Index height, Index width, Index channels) : channels(channels) {
    const DType storage = t.storage();
    for (Index scale = 1; scale < 1 << count; scale *= 2) {
      levels.push_back(&t.variable({2, ceil_div(height, scale), ceil_div(width, scale), channels}, storage));
      tensors.push_back(*levels.back());
    }
  }

  Index channels;
  std::vector<const Input*> levels;
  Pyramid tensors;
};

struct Scored {
  double score = 0;
  Corners box{};
  Index group = 0;
};

inline void keep_best(std::vector<Scored>& list, Index limit) {
  std::ranges::stable_sort(list, std::greater{}, &Scored::score);
  list.resize(std::min(std::ssize(list), limit));
}

// One of 16 values in [0, 1), so that scores tie.
inline double coarse_score(Trial& t) { return static_cast<double>(t.below(16)) / 16; }

}  // namespace cairn::selftest
