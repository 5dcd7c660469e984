#include <algorithm>
#include <cmath>

#include "ops/detection/densepose_targets.h"
#include "ops/detection/keypoint_targets.h"
#include "ops/harness/arrays.h"
#include "ops/harness/boxes.h"
#include "ops/nn/bilinear.h"
#include "ops/nn/overlap.h"

namespace cairn::selftest {
namespace {

// Channel c of x[n] between its pixels, whose centres are at whole numbers.
double interpolated(const Array& x, Index n, double row, double column, Index c) {
  const auto tent = [](double at, Index pixel, Index size) {
    return std::max(0.0, 1 - std::abs(std::clamp(at, 0.0, static_cast<double>(size - 1)) - static_cast<double>(pixel)));
  };
  double sum = 0;
  for (Index i = 0; i < x.length(1); ++i) {
    for (Index j = 0; j < x.length(2); ++j) {
      const double weight = tent(row, i, x.length(1)) * tent(column, j, x.length(2));
      if (weight > 0) sum += weight * x(n, i, j, c);
    }
  }
  return sum;
}

Array twice_as_large(const Array& x) {
  const auto coarse = [](Index fine) { return static_cast<double>(fine) / 2 - 0.25; };
  return tabulate_map({x.axes[0], 2 * x.length(1), 2 * x.length(2), x.length(3)},
                      [&](Index n, Index h, Index w, Index c) { return interpolated(x, n, coarse(h), coarse(w), c); });
}

const Case kUpsampleBilinear("upsample_bilinear", [](Trial& t) {
  const Input& x = t.variable({t.rows(2), t.choose("height", {1, 3}), 2, t.channels()}, t.storage());
  t.expect({upsample_bilinear(t.scope(), x)}, [&] { return Arrays{twice_as_large(x)}; });
});

const Case kSampleUpsampled("sample_upsampled", [](Trial& t) {
  constexpr Index kChannels = 3;
  constexpr Index kPlaces = 9;
  const Axis rows = t.rows(4);
  const Input& x = t.variable({rows, 3, 4, kChannels});
  Input& places = t.zeros({rows, kPlaces, 2});
  places.role = Role::finite;
  for (double& value : places.values) value = t.uniform(-1, 8);
  const Input* picks = t.either("picks") ? &t.indices({rows, kPlaces}, kChannels + 1) : nullptr;
  t.expect({sample_upsampled(t.scope(), x, places, picks ? picks->tensor : Tensor{})}, [&] {
    const Array fine = twice_as_large(x);
    Array y(picks ? Axes{rows, kPlaces} : Axes{rows, kPlaces, kChannels});
    for (Index at = 0; at < y.size(); ++at) {
      const Index place = picks ? at : at / kChannels;
      const Index c = picks ? picks->integer(at) : at % kChannels;
      if (c < kChannels) y[at] = interpolated(fine, place / kPlaces, places[2 * place + 1], places[2 * place], c);
    }
    return Arrays{y};
  });
});

const Case kOverlapBlocks("overlap_blocks", [](Trial& t) {
  const Index channels = t.channels();
  const Input& x = t.variable({t.rows(2), 2, 3, 4, 4, channels}, t.storage());
  const Input& bias = t.variable({channels});
  t.expect({overlap_blocks(t.scope(), x, bias)}, [&] {
    Array y({x.axes[0], 4, 6, channels});
    for (Index at = 0; at < y.size(); ++at) y[at] = bias[at % channels];
    for (Index at = 0; at < x.size(); ++at) {
      const Index cell = at / channels % 16;
      const Index pixel = at / channels / 16;
      const Index row = 2 * (pixel / 3 % 2) + cell / 4 - 1;
      const Index column = 2 * (pixel % 3) + cell % 4 - 1;
      if (row >= 0 && row < 4 && column >= 0 && column < 6) y(pixel / 6, row, column, at % channels) += x[at];
    }
    return Arrays{y};
  });
});

// Boxes with sides of 16 or 32 and whole corners, in which the arithmetic is exact.
Input& even_boxes(Trial& t, const Axes& axes) {
  Input& boxes = t.zeros(axes);
  boxes.role = Role::box;
  for (Index i = 0; i < boxes.size() / 4; ++i) {
    const auto x = static_cast<double>(t.below(3));
    const auto y = static_cast<double>(t.below(3));
    set_box(boxes, i, {x, y, x + (i % 4 == 3 ? 16 : 32), y + 16});
  }
  return boxes;
}

const Case kKeypointTargets("keypoint_targets", [](Trial& t) {
  constexpr Index kSide = 8;
  const Index count = t.choose("keypoints", {1, 17});
  const Axis rows = t.rows(30);
  Input& boxes = even_boxes(t, {rows, 4});
  const Input& objects = t.indices({rows}, 6);
  Input& keypoints = t.zeros({6, count, 3});
  keypoints.role = Role::finite;
  for (Index at = 0; at < keypoints.size(); ++at) keypoints[at] = static_cast<double>(t.below(at % 3 == 2 ? 3 : 20));
  const KeypointTargets found = keypoint_targets(t.scope(), boxes, objects, keypoints, kSide);
  t.expect({found.cells, found.usable}, [&] {
    Arrays out{Array({rows, count}), Array({rows})};
    for (Index r = 0; r < rows.live; ++r) {
      for (Index k = 0; k < count; ++k) {
        const auto share = [&](int axis) {
          return (keypoints(objects[r], k, axis) - boxes(r, axis)) / (boxes(r, axis + 2) - boxes(r, axis));
        };
        const auto cell = [&](int axis) { return std::min<double>(std::floor(share(axis) * kSide), kSide - 1); };
        const bool inside = std::min(share(0), share(1)) >= 0 && std::max(share(0), share(1)) <= 1;
        const bool counts = inside && keypoints(objects[r], k, 2) > 0;
        out[0](r, k) = counts ? cell(1) * kSide + cell(0) : kSide * kSide;
        if (counts) out[1][r] = 1;
      }
    }
    return out;
  });
});

const Case kDensePoseTargets("densepose_targets", [](Trial& t) {
  constexpr Index kSide = 8;
  constexpr Index kPoints = 7;
  constexpr Index kBits = 64;
  const Axis rows = t.rows(20);
  Input& boxes = even_boxes(t, {rows, 4});
  Input& truth = even_boxes(t, {2, 3, 4});
  const Input& objects = t.indices({rows}, 6);
  Input& points = t.zeros({6, kPoints, 4});
  points.role = Role::finite;
  for (double& value : points.values) value = static_cast<double>(t.below(33)) / 32;
  Input& parts = t.indices({6, kPoints}, DensePoseTruth::kLabels + 1);
  for (Index p = 0; p < kPoints; ++p) parts(1, p) = DensePoseTruth::kLabels;
  parts(0, 1) = 0;
  Input& bodies = t.zeros({6, kBits, kBits / 32}, DType::i32);
  for (double& word : bodies.values) word = std::floor(t.uniform(-0x1p31, 0x1p31));

  const DensePoseTargets found =
      densepose_targets(t.scope(), boxes, objects, truth, {points, parts, bodies}, {kSide, 0.7F});
  t.expect({found.usable, found.places, found.parts, found.on_body, found.u, found.v, found.body}, [&] {
    const Array by_point({rows, kPoints});
    Arrays out{Array({rows}), Array({rows, kPoints, 2}),   by_point, by_point, by_point,
               by_point,      Array({rows, kSide * kSide})};
    for (Index r = 0; r < rows.live; ++r) {
      const Index object = objects.integer(r);
      const Corners roi = box_at(boxes, r);
      const Corners own = box_at(truth, object);
      const auto moved = [](double share, int axis, const Corners& from, const Corners& to) {
        return (std::lerp(from[axis], from[axis + 2], share) - to[axis]) / (to[axis + 2] - to[axis]);
      };
      out[0][r] = parts(object, 0) != DensePoseTruth::kLabels && iou_of(roi, own) > 0.7F ? 1 : 0;
      for (Index p = 0; p < kPoints; ++p) {
        const double x = moved(points(object, p, 0), 0, own, roi);
        const double y = moved(points(object, p, 1), 1, own, roi);
        const bool inside = parts(object, p) != DensePoseTruth::kLabels && std::min(x, y) >= 0 && std::max(x, y) < 1;
        out[1](r, p, 0) = inside ? x * kSide : 0;
        out[1](r, p, 1) = inside ? y * kSide : 0;
        out[2](r, p) = inside ? parts(object, p) : DensePoseTruth::kLabels;
        out[3](r, p) = inside && parts(object, p) > 0 ? 1 : 0;
        out[4](r, p) = points(object, p, 2);
        out[5](r, p) = points(object, p, 3);
      }
      for (Index cell = 0; cell < kSide * kSide; ++cell) {
        const auto bit = [&](Index at, int axis) {
          return std::lrint(moved(static_cast<double>(at) / kSide, axis, roi, own) * (kBits - 1));
        };
        const Index x = bit(cell % kSide, 0);
        const Index y = bit(cell / kSide, 1);
        if (std::min(x, y) < 0 || std::max(x, y) >= kBits) continue;
        out[6](r, cell) = static_cast<double>(static_cast<Index>(bodies(object, y, x / 32)) >> x % 32 & 1);
      }
    }
    return out;
  });
});

}  // namespace
}  // namespace cairn::selftest
