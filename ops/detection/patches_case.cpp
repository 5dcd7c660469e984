#include "ops/detection/patches.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {

const Case kGatherPatches("gather_patches", [](Trial& t) {
  constexpr Index kRatios = 3;
  constexpr Index kPixels = 5 * 6 + 3 * 3 + 2 * 2 + 1 + 1;
  const PyramidInputs pyramid(t, 5, 5, 6, t.choose("channels", {208, 24, 5}));  // for runs of every length
  Input& rows = t.indices({t.rows(70)}, 2 * kPixels * kRatios);
  std::ranges::stable_sort(rows.values, {}, [](double row) { return row >= kPixels * kRatios; });
  const Patches found = gather_patches(t.scope(), pyramid.tensors, rows, kRatios);
  // One level also has a gradient from elsewhere.
  const Input& shared = *pyramid.levels[1];
  t.expect({found.features, found.ratios, add(t.scope(), shared, shared)}, [&] {
    Arrays out{Array({rows.axes[0], 3, 3, pyramid.channels}), Array(rows.axes), {shared.axes, 2 * shared.flat()}};
    for (Index r = 0; r < rows.size(); ++r) {
      out[1][r] = static_cast<double>(rows.integer(r) % kRatios);
      const Index image = rows.integer(r) / kRatios / kPixels;
      Index pixel = rows.integer(r) / kRatios % kPixels;
      auto level = pyramid.levels.begin();
      for (; pixel >= (*level)->length(1) * (*level)->length(2); ++level)
        pixel -= (*level)->length(1) * (*level)->length(2);
      const Input& x = **level;
      for (Index tap = 0; tap < 9; ++tap) {
        const Index h = pixel / x.length(2) + tap / 3 - 1;
        const Index w = pixel % x.length(2) + tap % 3 - 1;
        if (h < 0 || h >= x.length(1) || w < 0 || w >= x.length(2)) continue;
        std::copy_n(&x(image, h, w), pyramid.channels, &out[0](r, 0, tap));
      }
    }
    return out;
  });
});

}  // namespace cairn::selftest
