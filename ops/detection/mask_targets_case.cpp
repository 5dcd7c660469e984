#include <complex>
#include <numbers>

#include "ops/detection/mask_targets.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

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
  const Input& points = t.finite({30, 2}, [&, at = 0]() mutable { return at++ < 2 * 26 ? t.uniform(-4, 64) : kNaN; });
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
      const Index object = objects.integer(r);
      for (Index q = object_starts.integer(object); q < object_starts.integer(object + 1); ++q) {
        std::vector<Vertex> polygon;
        for (Index p = polygon_starts.integer(q); p < polygon_starts.integer(q + 1); ++p) {
          const Planar fifths = into_box(box_at(boxes, r), Planar::Map(&points(p))) * side * 5 + 0.5;
          polygon.emplace_back(std::trunc(fifths.x()) / 5, std::trunc(fifths.y()) / 5);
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
