#include <algorithm>
#include <cmath>

#include "examples/style/ops/ops.h"
#include "ops/harness/case.h"

namespace cairn::selftest {
namespace {

const Case kAveragePool("average_pool", [](Trial& t) {
  const Input& x = t.variable({2, t.choose("height", {4, 5}), t.choose("width", {2, 7}), t.channels()});
  t.expect({style::average_pool(t.scope(), x)}, [&] {
    const auto mean = [&](Index n, Index h, Index w, Index c) {
      return (x(n, 2 * h, 2 * w, c) + x(n, 2 * h, 2 * w + 1, c) + x(n, 2 * h + 1, 2 * w, c) +
              x(n, 2 * h + 1, 2 * w + 1, c)) /
             4;
    };
    return Arrays{tabulate_map({2, x.length(1) / 2, x.length(2) / 2, x.length(3)}, mean)};
  });
});

const Case kUnfold("unfold", [](Trial& t) {
  const Index width = t.choose("width", {1, 3, 6});
  const Input& x = t.variable({6, t.channels()});
  t.expect({style::unfold(t.scope(), x, width)}, [&] {
    Array y({7 - width, width * x.length(1)});
    for (Index run = 0; run < y.rows(); ++run) {
      for (Index at = 0; at < y.length(1); ++at) y(run, at) = x[run * x.length(1) + at];
    }
    return Arrays{y};
  });
});

const Case kGram("gram", [](Trial& t) {
  const Index channels = t.channels();
  const Input& x = t.variable(t.either("map") ? Axes{1, 3, 2, channels} : Axes{6, channels});
  t.expect({style::gram(t.scope(), x)}, [&] {
    const auto rows = x.table().matrix();
    return Arrays{Array({channels, channels}, rows.transpose().lazyProduct(rows).array() / 6)};
  });
});

const Case kSquaredError("squared_error", [](Trial& t) {
  const Input& x = t.variable({t.choose("rows", {1, 60}), 5});
  const Input& target = t.constant(x.axes);
  const Input& scale = t.constant({1});
  const auto weight = static_cast<float>(t.choose("weight", {0, 3}));
  t.expect({style::squared_error(t.scope(), x, target, scale, weight)},
           [&] { return Arrays{quotient(weight * scale[0] * (x.flat() - target.flat()).square().sum(), 1)}; });
});

const Case kTotalVariation("total_variation", [](Trial& t) {
  const Input& x = t.variable({2, t.choose("height", {1, 7}), t.choose("width", {1, 8}), 3});
  t.expect({style::total_variation(t.scope(), x, 5)}, [&] {
    const Array terms = tabulate_map(x.axes, [&](Index n, Index h, Index w, Index c) {
      return std::pow(x(n, h, w, c) - x(n, std::max(h - 1, Index{0}), w, c), 2) +
             std::pow(x(n, h, w, c) - x(n, h, std::max(w - 1, Index{0}), c), 2);
    });
    return Arrays{quotient(5 * terms.flat().sum(), x.size())};
  });
});

}  // namespace
}  // namespace cairn::selftest
