#include "ops/detection/keypoint_targets.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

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

}  // namespace cairn::selftest
