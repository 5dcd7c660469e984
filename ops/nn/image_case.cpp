#include "ops/harness/case.h"
#include "ops/nn/image.h"

namespace cairn::selftest {

const Case kNormalizeImage("normalize_image", [](Trial& t) {
  Input& pixels = t.zeros({2, 7, t.choose("width", {11, 24, 32}), 3}, DType::u8);
  for (double& value : pixels.values) value = t.whole(256);
  Input& sizes = t.zeros({2, 2});
  sizes.values = {11, 4, 6, 7};
  const PixelStatistics statistics{{124, 116, 104}, {58, 50, 65}};
  t.expect({normalize_image(t.scope(), pixels, sizes, statistics, t.storage())}, [&] {
    return Arrays{tabulate_map(pixels.axes, [&](Index n, Index h, Index w, Index c) {
      const bool inside = w < sizes.integer(2 * n) && h < sizes.integer(2 * n + 1);
      return inside ? (pixels(n, h, w, c) - statistics.mean[c]) / statistics.std[c] : 0;
    })};
  });
});

}  // namespace cairn::selftest
