#include "ops/harness/case.h"
#include "ops/nn/group_norm.h"

namespace cairn::selftest {
namespace {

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

}  // namespace
}  // namespace cairn::selftest
