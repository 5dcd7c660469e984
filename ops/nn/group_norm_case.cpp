#include "ops/harness/case.h"
#include "ops/nn/group_norm.h"

namespace cairn::selftest {
namespace {

Array group_normalized(const Array& x, const Array& weight, const Array& bias, Index groups) {
  const Index pixels = x.length(1) * x.length(2);
  const Index width = weight.size() / groups;
  Table y = x.table();
  for (Index i = 0; i < x.rows() * groups; ++i) {
    auto group = y.block(i / groups * pixels, i % groups * width, pixels, width);
    group -= group.mean();
    group /= std::sqrt(group.square().mean() + 1e-5);
  }
  return {x.axes, (y.rowwise() * weight.flat().transpose()).rowwise() + bias.flat().transpose()};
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
  x.flat() += faint ? 0 : 10;
  expect_group_norm(t, x, 2);
});

}  // namespace
}  // namespace cairn::selftest
