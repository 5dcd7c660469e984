#include "ops/detection/keypoint_targets.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

const Case kKeypointTargets("keypoint_targets", [](Trial& t) {
  constexpr Index kSide = 8;
  const Index count = t.choose("keypoints", {1, 17});
  const Axis rows = t.rows(30);
  Input& boxes = even_boxes(t, {rows, 4});
  const Input& objects = t.indices({rows}, 6);
  const Input& keypoints = t.finite({6, count, 3}, [&, at = 0]() mutable { return t.whole(at++ % 3 == 2 ? 3 : 20); });
  const KeypointTargets found = keypoint_targets(t.scope(), boxes, objects, keypoints, kSide);
  t.expect({found.cells, found.usable}, [&] {
    Arrays out{Array({rows, count}), Array({rows})};
    for (Index r = 0; r < rows.live; ++r) {
      for (Index k = 0; k < count; ++k) {
        const Planar share = into_box(box_at(boxes, r), Planar::Map(&keypoints(objects[r], k)));
        const Planar cell = (share * kSide).floor().min(kSide - 1);
        const bool counts = share.minCoeff() >= 0 && share.maxCoeff() <= 1 && keypoints(objects[r], k, 2) > 0;
        out[0](r, k) = counts ? cell.y() * kSide + cell.x() : kSide * kSide;
        if (counts) out[1][r] = 1;
      }
    }
    return out;
  });
});

}  // namespace cairn::selftest
