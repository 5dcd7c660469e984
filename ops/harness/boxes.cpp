#include "ops/harness/boxes.h"

#include <algorithm>
#include <cmath>

namespace cairn::selftest {

Corners box_at(const Array& boxes, Index i) {
  return {boxes[4 * i], boxes[4 * i + 1], boxes[4 * i + 2], boxes[4 * i + 3]};
}

void set_box(Array& boxes, Index i, const Corners& box) {
  for (int k = 0; k < 4; ++k) boxes[4 * i + k] = box[k];
}

double area_of(const Corners& box) { return std::max(box[2] - box[0], 0.0) * std::max(box[3] - box[1], 0.0); }

float iou_of(const Corners& a, const Corners& b) {
  const double shared =
      area_of({std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared > 0 ? static_cast<float>(shared / (area_of(a) + area_of(b) - shared)) : 0;
}

Corners deltas_between(const Corners& from, const Corners& to, DeltaWeights weights) {
  Corners deltas{};
  for (int k = 0; k < 2; ++k) {
    const double side = from[k + 2] - from[k];
    deltas[k] = weights.centre * (to[k] + to[k + 2] - from[k] - from[k + 2]) / 2 / side;
    deltas[k + 2] = weights.size * std::log((to[k + 2] - to[k]) / side);
  }
  return deltas;
}

Corners moved_by(const Corners& box, const Corners& deltas, DeltaWeights weights) {
  Corners moved{};
  for (int k = 0; k < 2; ++k) {
    const double side = box[k + 2] - box[k];
    const double centre = box[k] + side * (0.5 + deltas[k] / weights.centre);
    const double half = side * std::min(std::exp(deltas[k + 2] / weights.size), 1000.0 / 16) / 2;
    moved[k] = centre - half;
    moved[k + 2] = centre + half;
  }
  return moved;
}

Corners clipped(const Corners& box, const Array& sizes, Index image) {
  Corners inside{};
  for (int k = 0; k < 4; ++k) inside[k] = std::clamp(box[k], 0.0, sizes(image, k % 2));
  return inside;
}

Input& grid_boxes(Trial& t, const Axes& axes) {
  Input& boxes = t.zeros(axes);
  boxes.role = Role::box;
  const auto steps = [&](Index low, Index high) { return 8 * static_cast<double>(low + t.below(high - low + 1)); };
  for (Index i = 0; i < boxes.size() / 4; ++i) {
    const double x = steps(-1, 6);
    const double y = steps(-1, 4);
    set_box(boxes, i, {x, y, x + steps(1, 5), y + steps(1, 5)});
  }
  return boxes;
}

Input& image_sizes(Trial& t) {
  Input& sizes = t.zeros({2, 2});
  sizes.role = Role::finite;
  sizes.values = {64, 37, 43, 48};
  return sizes;
}

Input& roi_images(Trial& t, Axis rows, Index images) {
  Input& indices = t.indices({rows}, images);
  std::ranges::sort(indices.values);
  return indices;
}

TruthInputs::TruthInputs(Trial& t)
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
    set_box(boxes, i, {kNaN, kNaN, kNaN, kNaN});
  }
}

ListInputs::ListInputs(Trial& t, Index length)
    : boxes(grid_boxes(t, {t.either("shared") ? 1 : TruthInputs::kImages, length, 4})) {
  if (boxes.rows() == 1) return;
  live = &t.indices({TruthInputs::kImages, length}, 2);
  for (Index i = 0; i < live->size(); ++i) {
    if ((*live)[i] == 0) set_box(boxes, i, {});
  }
}

}  // namespace cairn::selftest
