#include "ops/detection/densepose_targets.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

const Case kDensePoseTargets("densepose_targets", [](Trial& t) {
  constexpr Index kSide = 8;
  constexpr Index kPoints = 7;
  constexpr Index kBits = 64;
  constexpr Index kAbsent = DensePoseTruth::kLabels;
  const Axis rows = t.rows(20);
  Input& boxes = even_boxes(t, {rows, 4});
  Input& truth = even_boxes(t, {2, 3, 4});
  const Input& objects = t.indices({rows}, 6);
  const Input& points = t.finite({6, kPoints, 4}, [&] { return t.whole(33) / 32; });
  Input& parts = t.indices({6, kPoints}, kAbsent + 1);
  for (Index p = 0; p < kPoints; ++p) parts(1, p) = kAbsent;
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
      out[0][r] = parts(object, 0) != kAbsent && iou_of(roi, own) > 0.7F ? 1 : 0;
      for (Index p = 0; p < kPoints; ++p) {
        const Planar share = into_box(roi, out_of_box(own, Planar::Map(&points(object, p))));
        const bool inside = parts(object, p) != kAbsent && share.minCoeff() >= 0 && share.maxCoeff() < 1;
        if (inside) Planar::Map(&out[1](r, p)) = share * kSide;
        out[2](r, p) = inside ? parts(object, p) : kAbsent;
        out[3](r, p) = inside && parts(object, p) > 0 ? 1 : 0;
        out[4](r, p) = points(object, p, 2);
        out[5](r, p) = points(object, p, 3);
      }
      for (Index cell = 0; cell < kSide * kSide; ++cell) {
        const Planar bit = into_box(own, out_of_box(roi, Planar(cell % kSide, cell / kSide) / kSide)) * (kBits - 1);
        const Index x = std::lrint(bit.x());
        const Index y = std::lrint(bit.y());
        if (std::min(x, y) < 0 || std::max(x, y) >= kBits) continue;
        out[6](r, cell) = static_cast<double>(static_cast<Index>(bodies(object, y, x / 32)) >> x % 32 & 1);
      }
    }
    return out;
  });
});

}  // namespace cairn::selftest
