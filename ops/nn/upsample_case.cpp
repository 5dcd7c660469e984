#include "ops/harness/case.h"
#include "ops/nn/upsample.h"

namespace cairn::selftest {

const Case kUpsample("upsample", [](Trial& t) {
  const Input& x = t.variable({2, 3, 5, t.channels()}, t.storage());
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return upsample(t.scope(), in); },
      [&](const Array& in) {
        return tabulate_map({2, 6, 10, in.axes[3]},
                            [&](Index n, Index h, Index w, Index c) { return in(n, h / 2, w / 2, c); });
      });
});

const Case kUnfoldPixels("unfold_pixels", [](Trial& t) {
  const Input& x = t.variable({t.rows(4), 3, 5, 2, 2});
  t.expect({unfold_pixels(t.scope(), x)}, [&] {
    const auto rule = [&](Index r, Index h, Index w, Index) { return x(r, h / 2, w / 2, h % 2, w % 2); };
    return Arrays{Array({x.axes[0], 6, 10}, tabulate_map({x.axes[0], 6, 10, 1}, rule).flat())};
  });
});

}  // namespace cairn::selftest
