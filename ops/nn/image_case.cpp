#include "ops/harness/case.h"
#include "ops/nn/image.h"

namespace cairn::selftest {

const Case kNormalizeImage("normalize_image", [](Trial& t) {
  Input& pixels = t.zeros({2, 7, t.choose("width", {11, 24, 32}), 3}, DType::u8);
  for (double& value : pixels.values) value = static_cast<double>(t.below(256));
  Input& sizes = t.zeros({2, 2});
  sizes.values = {11, 4, 6, 7};
  const PixelStatistics statistics{{124, 116, 104}, {58, 50, 65}};
  t.expect({normalize_image(t.scope(), pixels, sizes, statistics, t.storage())}, [&] {
    Array y(pixels.axes);
    for (Index n = 0; n < 2; ++n) {
      for (Index h = 0; h < sizes.integer(2 * n + 1); ++h) {
        for (Index w = 0; w < sizes.integer(2 * n); ++w) {
          for (Index c = 0; c < 3; ++c) y(n, h, w, c) = (pixels(n, h, w, c) - statistics.mean[c]) / statistics.std[c];
        }
      }
    }
    return Arrays{y};
  });
});

}  // namespace cairn::selftest
