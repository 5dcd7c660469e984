#include "ops/detection/anchors.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

const Case kAnchors("make_anchors", [](Trial& t) {
  const Pyramid pyramid{t.constant({2, 5, 7, 1}), t.constant({2, 3, 4, 1}), t.constant({2, 1, 2, 1})};
  const std::vector<double> sizes{16, 40, 64};
  const std::vector<double> ratios = t.either("one ratio") ? std::vector{1.5} : std::vector{0.5, 1.0, 2.0};
  t.expect({make_anchors(t.scope(), pyramid, sizes, ratios)}, [&] {
    Array anchors({1, (35 + 12 + 2) * std::ssize(ratios), 4});
    Index next = 0;
    for (int level = 0; level < 3; ++level) {
      const Index width = pyramid[level][2];
      for (Index pixel = 0; pixel < pyramid[level][1] * width; ++pixel) {
        const Planar centre = Planar(pixel % width, pixel / width) * (4 << level);
        for (const double ratio : ratios) {
          const Planar half = Planar(1, ratio) * sizes[level] / std::sqrt(ratio) / 2;
          set_box(anchors, next++, joined(centre - half, centre + half));
        }
      }
    }
    return Arrays{anchors};
  });
});

}  // namespace cairn::selftest
