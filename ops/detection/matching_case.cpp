#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "ops/detection/mask_targets.h"
#include "ops/detection/matching.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

// The object of an image that a box overlaps most, as a place in the truth, and that IoU.
std::pair<Index, float> best_object(const TruthInputs& truth, Index image, const Corners& box) {
  const Index first = image * TruthInputs::kObjects;
  std::pair<Index, float> best{first, 0};
  for (Index object = first; object < first + truth.counts.integer(image); ++object) {
    const float iou = iou_of(box, box_at(truth.boxes, object));
    if (iou > best.second) best = {object, iou};
  }
  return best;
}

const Case kLabelBoxes("label_boxes", [](Trial& t) {
  const LabelOptions options = t.either("anchors") ? LabelOptions{0.25F, 0.75F, true} : LabelOptions{};
  const Index length = t.choose("length", {40, 1100});
  const TruthInputs truth(t);
  const ListInputs lists(t, length);
  t.expect({label_boxes(t.scope(), lists, truth, options)}, [&] {
    Array labels({TruthInputs::kImages, length});
    for (Index n = 0; n < labels.rows(); ++n) {
      for (Index i = 0; i < length; ++i) {
        const float iou = best_object(truth, n, lists.box(n, i)).second;
        labels(n, i) = !lists.is_live(n, i)           ? -1
                       : iou >= options.positive_from ? 1
                       : iou < options.negative_below ? 0
                                                      : -1;
      }
      for (Index g = 0; options.keep_best && g < truth.counts.integer(n); ++g) {
        const Corners object = box_at(truth.boxes, n * TruthInputs::kObjects + g);
        std::vector<float> ious(length);
        for (Index i = 0; i < length; ++i) ious[i] = lists.is_live(n, i) ? iou_of(lists.box(n, i), object) : 0;
        const float most = std::ranges::max(ious);
        for (Index i = 0; i < length; ++i) {
          if (most > 0 && ious[i] == most) labels(n, i) = 1;
        }
      }
    }
    return Arrays{labels};
  });
});

const Case kMatchRois("match_rois", [](Trial& t) {
  const MatchOptions options{t.either("any overlap") ? 0 : 0.5F, TruthInputs::kClasses, {10, 5}};
  const TruthInputs truth(t);
  const Axis rows = t.rows(200);
  Input& boxes = grid_boxes(t, {rows, 4});
  if (rows.live > 0) set_box(boxes, 1, {8, 8, 8, 24});  // empty
  Input& images = roi_images(t, rows, TruthInputs::kImages);
  const bool labelled = t.either("labelled");
  const Targets found = match_rois(t.scope(), {boxes, images},
                                   {truth.boxes, labelled ? truth.labels.tensor : Tensor{}, truth.counts}, options);
  t.expect({found.foreground, found.labels, found.objects, found.deltas}, [&] {
    Arrays out{Array({rows}), Array({rows}), Array({rows}), Array({rows, 4})};
    for (Index r = 0; r < rows.live; ++r) {
      const auto [object, iou] = best_object(truth, images.integer(r), box_at(boxes, r));
      const bool foreground = iou > 0 && iou >= options.iou;
      out[0][r] = foreground ? 1 : 0;
      out[1][r] = !foreground ? TruthInputs::kClasses : labelled ? truth.labels[object] : 0;
      out[2][r] = static_cast<double>(object);
      if (iou > 0) set_box(out[3], r, deltas_between(box_at(boxes, r), box_at(truth.boxes, object), options.weights));
    }
    return out;
  });
});

using Vertex = std::complex<double>;

// How often a polygon winds around a point, and the distance between them.
std::pair<long, double> winding_and_distance(const std::vector<Vertex>& polygon, Vertex point) {
  double angle = 0;
  double distance = kInfinity;
  for (std::size_t i = 0; i < polygon.size(); ++i) {
    const Vertex from = polygon[i] - point;
    const Vertex edge = polygon[(i + 1) % polygon.size()] - polygon[i];
    angle += std::arg((from + edge) * std::conj(from));
    const double along = edge == 0.0 ? 0 : std::clamp(-(from / edge).real(), 0.0, 1.0);
    distance = std::min(distance, std::abs(from + along * edge));
  }
  return {std::lround(angle / (2 * std::numbers::pi)), distance};
}

const Case kMaskTargets("mask_targets", [](Trial& t) {
  // The COCO API also rounds the points along an edge to fifths, so cells this close to one may go either way.
  constexpr double kEdgeBand = 0.11;
  const Index side = t.choose("side", {14, 28});
  // Random vertices make polygons that cross themselves and each other. The second object has none, and the ends of
  // all three arrays are padding.
  Input& points = t.zeros({30, 2});
  points.role = Role::finite;
  for (Index i = 0; i < points.size(); ++i) points[i] = i < 2 * 26 ? t.uniform(-4, 64) : kNaN;
  Input& polygon_starts = t.indices({8}, 30 + 1);
  polygon_starts.values = {0, 7, 10, 15, 19, 26, 26, 26};
  Input& object_starts = t.indices({6}, 7 + 1);
  object_starts.values = {0, 1, 1, 4, 5, 5};
  const Axis rows = t.rows(8);
  Input& boxes = grid_boxes(t, {rows, 4});
  Input& objects = t.indices({rows}, 5);
  for (Index r = 0; r < rows.live; ++r) objects[r] = static_cast<double>((r + 2) % 5);

  t.expect({mask_targets(t.scope(), boxes, objects, {points, polygon_starts, object_starts}, side)}, [&] {
    Array masks({rows, side, side});
    for (Index r = 0; r < rows.live; ++r) {
      const auto in_cells = [&](Index point, int k) {
        const double share = (points(point, k) - boxes(r, k)) / (boxes(r, k + 2) - boxes(r, k));
        return std::trunc(share * static_cast<double>(side) * 5 + 0.5) / 5;
      };
      const Index object = objects.integer(r);
      for (Index q = object_starts.integer(object); q < object_starts.integer(object + 1); ++q) {
        std::vector<Vertex> polygon;
        for (Index p = polygon_starts.integer(q); p < polygon_starts.integer(q + 1); ++p) {
          polygon.emplace_back(in_cells(p, 0), in_cells(p, 1));
        }
        for (int row = 0; row < side; ++row) {
          for (int column = 0; column < side; ++column) {
            const auto [winding, distance] = winding_and_distance(polygon, {column + 0.5, row + 0.5});
            if (winding % 2 != 0) masks(r, row, column) = 1;
            if (distance < kEdgeBand) masks.excluded[masks.offset({r, row, column})] = true;
          }
        }
      }
    }
    return Arrays{masks};
  });
});

}  // namespace
}  // namespace cairn::selftest
