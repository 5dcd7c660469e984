#pragma once

// Inputs and box arithmetic that the detection cases share.

#include "ops/detection/types.h"
#include "ops/harness/case.h"

namespace cairn::selftest {

using Planar = Eigen::Array2d;   // x, y
using Corners = Eigen::Array4d;  // x0, y0, x1, y1

// Box i of an array, whatever its shape.
inline Corners box_at(const Array& boxes, Index i) { return Corners::Map(&boxes[4 * i]); }
inline void set_box(Array& boxes, Index i, const Corners& box) { Corners::Map(&boxes[4 * i]) = box; }

inline Corners joined(const Planar& first, const Planar& second) { return {first[0], first[1], second[0], second[1]}; }
inline Planar sides_of(const Corners& box) { return box.tail<2>() - box.head<2>(); }
inline double area_of(const Corners& box) { return sides_of(box).max(0).prod(); }

// Between the image and the frame in which a box is the unit square.
inline Planar into_box(const Corners& box, const Planar& point) { return (point - box.head<2>()) / sides_of(box); }
inline Planar out_of_box(const Corners& box, const Planar& point) { return box.head<2>() + point * sides_of(box); }

// Rounded to f32, so that it ties with thresholds as it does in Detectron2. 0 without an overlap.
inline float iou_of(const Corners& a, const Corners& b) {
  const double shared = area_of(joined(a.head<2>().max(b.head<2>()), a.tail<2>().min(b.tail<2>())));
  return shared > 0 ? static_cast<float>(shared / (area_of(a) + area_of(b) - shared)) : 0;
}

// Detectron2's Box2BoxTransform, clipped to sizes[image]. A box grows by at most 1000 / 16.
inline Corners moved_by(const Corners& box, const Corners& deltas, DeltaWeights weights, const Array& sizes,
                        Index image) {
  const Planar centre = out_of_box(box, 0.5 + deltas.head<2>() / weights.centre);
  const Planar half = sides_of(box) * (deltas.tail<2>() / weights.size).exp().min(1000.0 / 16) / 2;
  const Planar size = Planar::Map(&sizes(image));
  return joined(centre - half, centre + half).max(0).min(joined(size, size));
}

inline Input& drawn_boxes(Trial& t, const Axes& axes, const std::function<Corners(Index)>& draw) {
  Input& boxes = t.zeros(axes);
  boxes.role = Role::box;
  for (Index i = 0; i < boxes.size() / 4; ++i) set_box(boxes, i, draw(i));
  return boxes;
}

// Boxes in and around an image of about 64 x 48. Their corners lie on a coarse grid, so overlaps are exact and often
// tie.
inline Input& grid_boxes(Trial& t, const Axes& axes) {
  return drawn_boxes(t, axes, [&](Index) -> Corners {
    const Planar low{t.whole(8) - 1, t.whole(6) - 1};
    return 8 * joined(low, low + 1 + Planar{t.whole(5), t.whole(5)});
  });
}

// Boxes with sides of 16 or 32 and whole corners, in which the arithmetic is exact.
inline Input& even_boxes(Trial& t, const Axes& axes) {
  return drawn_boxes(t, axes, [&](Index i) {
    const Planar low{t.whole(3), t.whole(3)};
    return joined(low, low + Planar(i % 4 == 3 ? 16 : 32, 16));
  });
}

// Two images' widths and heights.
inline Input& image_sizes(Trial& t) {
  Input& sizes = t.finite({2, 2}, [] { return 0; });
  sizes.values = {64, 37, 43, 48};
  return sizes;
}

// Indices of images, in rising order.
inline Input& roi_images(Trial& t, Axis rows, Index images) {
  Input& indices = t.indices({rows}, images);
  std::ranges::sort(indices.values);
  return indices;
}

// The objects of three images, the second of which has none.
struct TruthInputs {
  static constexpr Index kImages = 3;
  static constexpr Index kObjects = 7;
  static constexpr Index kClasses = 4;

  explicit TruthInputs(Trial& t)
      : boxes(grid_boxes(t, {kImages, kObjects, 4})),
        labels(t.indices({kImages, kObjects}, kClasses)),
        counts(t.indices({kImages}, kObjects + 1)) {
    const auto most = static_cast<double>(t.live(kObjects));
    counts.values = {most, 0, std::floor(most * 0.7)};
    set_box(boxes, 1, box_at(boxes, 0));      // twins, which tie for every box
    set_box(boxes, 2, {500, 500, 520, 530});  // overlaps nothing
    for (Index i = 0; i < labels.size(); ++i) {
      if (i % kObjects < counts.integer(i / kObjects)) continue;
      labels[i] = kNaN;
      set_box(boxes, i, Corners::Constant(kNaN));
    }
  }
  operator Truth() const { return {boxes, labels, counts}; }  // NOLINT(*-explicit-*)

  Input& boxes;
  Input& labels;
  Input& counts;
};

// A list for each of those images, or one that they share.
struct ListInputs {
  ListInputs(Trial& t, Index length)
      : boxes(grid_boxes(t, {t.either("shared") ? 1 : TruthInputs::kImages, length, 4})) {
    if (boxes.rows() == 1) return;
    live = &t.indices({TruthInputs::kImages, length}, 2);
    for (Index i = 0; i < live->size(); ++i) {
      if ((*live)[i] == 0) set_box(boxes, i, Corners::Zero());
    }
  }
  operator BoxLists() const { return {boxes, live != nullptr ? live->tensor : Tensor{}}; }  // NOLINT(*-explicit-*)

  Corners box(Index image, Index i) const { return box_at(boxes, image % boxes.rows() * boxes.length(1) + i); }
  bool is_live(Index image, Index i) const { return live == nullptr || (*live)(image, i) == 1; }

  Input& boxes;
  const Input* live = nullptr;
};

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
  Corners box = Corners::Zero();
  Index group = 0;
};

inline void keep_best(std::vector<Scored>& list, Index limit) {
  std::ranges::stable_sort(list, std::greater{}, &Scored::score);
  list.resize(std::min(std::ssize(list), limit));
}

// One of 16 values in [0, 1), so that scores tie.
inline double coarse_score(Trial& t) { return t.whole(16) / 16; }

}  // namespace cairn::selftest
