#include "ops/nn/fold_norm.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/fold_norm_kernels.h"

namespace cairn {
namespace {

const Op kFoldWeight{"fold_weight"};
const Op kFoldBias{"fold_bias"};

// It is linear, and its own gradient.
Tensor fold_weight(const Scope& scope, const Tensor& x, const FrozenNorm& norm, DType dtype) {
  NodeBuilder node(scope, kFoldWeight, {{"eps", NormScales::kEpsilon}});
  node.floats("weight", x, x.shape);
  node.input("scale", norm.weight, DType::f32, {x[0]});
  node.input("variance", norm.variance, DType::f32, {x[0]});
  node.fusion(Fusion::conversion);
  Tensor y = node.output(dtype, x.shape);
  node.on_bind([=](Binder& b) {
    b.launch_together(Binder::items(x[0], x.row_size()),
                      ScaleRows{{b.data(norm.weight), b.data(norm.variance)}, b.floats(x), b.floats(y), x.row_size()});
  });
  node.on_gradient([=](Backward& back) { back.add(x, fold_weight(back.scope(), back.of(y), norm, x.dtype)); });
  return y;
}

Tensor fold_bias(const Scope& scope, const FrozenNorm& norm, DType dtype) {
  NodeBuilder node(scope, kFoldBias, {{"eps", NormScales::kEpsilon}});
  node.input("scale", norm.weight, DType::f32, {kAny});
  node.input("bias", norm.bias, DType::f32, norm.weight.shape);
  node.input("mean", norm.mean, DType::f32, norm.weight.shape);
  node.input("variance", norm.variance, DType::f32, norm.weight.shape);
  node.fusion(Fusion::conversion);
  Tensor y = node.output(dtype, norm.bias.shape);
  node.on_bind([=](Binder& b) {
    b.launch_together(
        Binder::items(1, y[0]),
        FoldBias{{b.data(norm.weight), b.data(norm.variance)}, b.data(norm.bias), b.data(norm.mean), b.floats(y)});
  });
  return y;
}

}  // namespace

FoldedWeights fold_norm(const Scope& scope, const Tensor& weight, const FrozenNorm& norm, DType storage) {
  return {fold_weight(scope, weight, norm, storage), fold_bias(scope, norm, storage)};
}

}  // namespace cairn
