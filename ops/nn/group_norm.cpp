#include "ops/nn/group_norm.h"

#include "engine/graph/autodiff.h"
#include "ops/nn/group_norm_kernels.h"
#include "ops/nn/row_sum.h"

namespace cairn {
namespace {

const Op kGroupNorm{"group_norm"};
const Op kGroupNormGrad{"group_norm_grad"};

void differentiate_groups(Backward& back, const GroupSizes& sizes, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, const Tensor& statistics, const Tensor& dy) {
  NodeBuilder node(back.scope(), kGroupNormGrad, back.attributes());
  node.floats("dy", dy, x.shape);
  node.floats("x", x, x.shape);
  node.input("weight", weight);
  node.input("statistics", statistics);
  const Tensor dx = node.output_over(dy);
  const Tensor dweight = node.output(DType::f32, weight.shape);
  const Tensor dbias = node.output(DType::f32, bias.shape);
  const Tensor sums = node.scratch(DType::f32, statistics.shape);
  const Tensor means = node.scratch(DType::f32, statistics.shape);
  const RowSum sum(node, x[0], sizes.pixels, sizes.channels, GroupGradTerm::kSums);
  node.on_bind([=](Binder& b) {
    const Standardized in{sizes, b.floats(x), b.data(statistics)};
    sum.bind(b, GroupGradTerm{in, b.floats(dy)}, b.data(sums));
    b.launch(Binder::items(sizes.channels),
             GroupGradMeans{sizes, x[0], b.data(sums), b.data(weight), b.data(means), b.data(dbias), b.data(dweight)});
    b.launch(b.pixels(dx), GroupNormGrad{in, b.floats(dy), b.data(weight), b.data(means), b.floats(dx)});
  });
  back.add(x, dx);
  back.add(weight, dweight);
  back.add(bias, dbias);
}

}  // namespace

Tensor group_norm(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias, Index groups) {
  NodeBuilder node(scope, kGroupNorm, {{"groups", groups}, {"eps", GroupStatistics::kEpsilon}});
  node.floats("x", x, {kAny, kAny, kAny, kAny});
  node.input("weight", weight, DType::f32, {x[3]});
  node.input("bias", bias, DType::f32, {x[3]});
  node.require(x.count == kNoValue, "whole images");
  node.require(x[3] % groups == 0,
               "channels that divide into " + std::to_string(groups) + " groups, and not " + std::to_string(x[3]));
  node.fusion(Fusion::producer);
  const GroupSizes sizes{x[1] * x[2], x[3], x[3] / groups};
  Tensor y = node.output(x.dtype, x.shape);
  const Tensor statistics = node.output(DType::f32, {x[0], 2, x[3]});
  const Tensor moments = node.scratch(DType::f32, statistics.shape);
  const RowSum sum(node, x[0], sizes.pixels, sizes.channels, MomentTerm::kSums);
  node.on_bind([=](Binder& b) {
    sum.bind(b, MomentTerm{sizes, b.floats(x)}, b.data(moments));
    b.launch(Binder::items(x[0] * groups), GroupStatistics{sizes, b.floats(x), b.data(moments), b.data(statistics)});
    b.launch(
        b.pixels(y),
        GroupNorm{{sizes, b.floats(x), b.data(statistics)}, b.data(weight), b.data(bias), b.epilogue(), b.floats(y)});
  });
  node.on_gradient([=](Backward& back) { differentiate_groups(back, sizes, x, weight, bias, statistics, back.of(y)); });
  return y;
}

}  // namespace cairn
