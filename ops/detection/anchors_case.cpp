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
      for (int row = 0; row < pyramid[level][1]; ++row) {
        for (int column = 0; column < pyramid[level][2]; ++column) {
          for (const double ratio : ratios) {
            const double x = column * (4 << level);
            const double y = row * (4 << level);
            const double half = sizes[level] / std::sqrt(ratio) / 2;
            set_box(anchors, next++, {x - half, y - half * ratio, x + half, y + half * ratio});
          }
        }
      }
    }
    return Arrays{anchors};
  });
});

}  // namespace cairn::selftest
