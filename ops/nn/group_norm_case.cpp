#include <cmath>

#include "ops/harness/arrays.h"
#include "ops/harness/neighbours.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/pool.h"
#include "ops/nn/upsample.h"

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

Array group_normalized(const Array& x, const Array& weight, const Array& bias, Index groups) {
  const Index channels = weight.size();
  const Index per_image = x.size() / x.rows();
  const auto group_of = [&](Index i) { return i / per_image * groups + i % channels / (channels / groups); };
  const double share = static_cast<double>(groups) / static_cast<double>(per_image);
  Array mean({x.rows(), groups});
  Array variance = mean;
  for (Index i = 0; i < x.size(); ++i) mean[group_of(i)] += x[i] * share;
  for (Index i = 0; i < x.size(); ++i) variance[group_of(i)] += std::pow(x[i] - mean[group_of(i)], 2) * share;
  Array y(x.axes);
  for (Index i = 0; i < x.size(); ++i) {
    y[i] = (x[i] - mean[group_of(i)]) / std::sqrt(variance[group_of(i)] + 1e-5) * weight[i % channels] +
           bias[i % channels];
  }
  return y;
}

void expect_group_norm(Trial& t, const Input& x, Index groups) {
  const Input& weight = t.variable({x.axes[3]});
  const Input& bias = t.variable({x.axes[3]});
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return group_norm(t.scope(), in, weight, bias, groups); },
      [&](const Array& in) { return group_normalized(in, weight, bias, groups); });
}

const Case kGroupNorm("group_norm", [](Trial& t) {
  const Index channels = t.channels();
  const Index groups = t.choose("groups", {channels % 4 == 0 ? 4 : 1, channels});
  expect_group_norm(t, t.variable({2, 5, 7, channels}, t.storage()), groups);
});

const Case kGroupNormStatistics("group_norm_statistics", [](Trial& t) {
  // A variance close to epsilon, and then one that is small beside the mean.
  const bool faint = t.either("faint");
  Input& x = t.variable({2, 23, 29, 8}, DType::f32, faint ? 0.005 : 1);
  for (double& value : x.values) value += faint ? 0 : 10;
  expect_group_norm(t, x, 2);
});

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
    Array y = tabulate_map({x.axes[0], 6, 10, 1},
                           [&](Index r, Index h, Index w, Index) { return x(r, h / 2, w / 2, h % 2, w % 2); });
    y.axes.pop_back();
    return Arrays{y};
  });
});

}  // namespace
}  // namespace cairn::selftest
