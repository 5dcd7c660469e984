#include "ops/harness/case.h"
#include "ops/nn/pool.h"

namespace cairn::selftest {
namespace {

// The maxima are found in `ranks`, so that a central difference does not move them.
Array pooled(const Array& x, const std::vector<double>& ranks, Index kernel_size, Index stride) {
  const Axes axes{x.axes[0], ceil_div(x.length(1), stride), ceil_div(x.length(2), stride), x.axes[3]};
  return tabulate_map(axes, [&](Index n, Index h, Index w, Index c) {
    Index best = -1;
    for (Index row = h * stride - kernel_size / 2; row <= h * stride + kernel_size / 2; ++row) {
      for (Index column = w * stride - kernel_size / 2; column <= w * stride + kernel_size / 2; ++column) {
        if (row < 0 || row >= x.length(1) || column < 0 || column >= x.length(2)) continue;
        const Index at = x.offset({n, row, column, c});
        if (!std::isfinite(x[at])) return kNaN;
        if (best < 0 || ranks[at] > ranks[best]) best = at;
      }
    }
    return x[best];
  });
}

const Case kMaxPool("max_pool", [](Trial& t) {
  const Index kernel_size = t.choose("kernel_size", {3, 1});
  const Index stride = t.choose("stride", {2, 1});
  Input& x = t.variable({2, 5, 6, t.channels()}, t.storage());
  for (double& value : x.values) value = std::floor(value * 3) + 0.5;  // many ties
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return max_pool(t.scope(), in, kernel_size, stride); },
      [&](const Array& in) { return pooled(in, x.original.empty() ? x.values : x.original, kernel_size, stride); });
});

const Case kMaxPoolOfNonFinite("max_pool_of_non_finite", [](Trial& t) {
  Input& x = t.constant({1, 5, 6, t.channels()}, t.storage());
  x(0, 1, 1, 0) = kNaN;
  x(0, 2, 3, 1) = kInfinity;
  x(0, 4, 5, 2) = -kInfinity;
  t.expect({max_pool(t.scope(), x, 3, 2)}, [&] { return Arrays{pooled(x, x.values, 3, 2)}; });
});

}  // namespace
}  // namespace cairn::selftest
