#include "examples/style/ops/ops.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "examples/style/ops/ops_kernels.h"
#include "ops/nn/conv.h"

namespace cairn::style {
namespace {

const Op kAveragePool{"average_pool"};
const Op kAveragePoolGrad{"average_pool_grad"};
const Op kUnfold{"unfold"};
const Op kUnfoldGrad{"unfold_grad"};
const Op kGram{"gram"};
const Op kAddTranspose{"add_transpose"};
const Op kSquaredError{"squared_error"};
const Op kTotalVariation{"total_variation"};

Tensor add_transpose(const Scope& scope, const Tensor& x, float scale) {
  NodeBuilder node(scope, kAddTranspose, {{"scale", scale}});
  node.input("x", x);
  Tensor y = node.output(DType::f32, x.shape);
  node.on_bind([=](Binder& b) { b.launch(Binder::items(y.size()), AddTranspose{x[0], scale, b.data(x), b.data(y)}); });
  return y;
}

// Completes a loss with a term for each value of x.
template <class MakeLoss>
Tensor sum_terms(NodeBuilder& node, const Tensor& x, float weight, const MakeLoss& make) {
  Tensor loss = node.output(DType::f32, {1});
  const Tensor derivative = node.output(DType::f32, x.shape);
  const Tensor sums = node.scratch(DType::f32, {ceil_div(x.size(), kLossBlock)});
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(sums),
             SumLossTerms{make(b), Binder::items(x.size()), LossScale{1 / weight}, b.data(derivative), b.data(sums)});
    b.launch(Binder::items(1), FinishLoss{b.data(sums), sums[0], b.guard(), b.data(loss)});
  });
  node.on_gradient([=](Backward& back) { back.add(x, derivative); });
  return loss;
}

}  // namespace

Tensor average_pool(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kAveragePool);
  node.input("x", x, DType::f32, {kAny, kAny, kAny, kAny});
  node.require(x[1] >= 2 && x[2] >= 2, "x to hold a block");
  const Grid fine{x[1], x[2], x[3]};
  const Grid coarse{x[1] / 2, x[2] / 2, x[3]};
  Tensor y = node.output(DType::f32, {x[0], coarse.height, coarse.width, x[3]});
  node.on_bind([=](Binder& b) { b.launch(b.pixels(y), AveragePool{fine, coarse, b.data(x), b.data(y)}); });
  node.on_gradient([=](Backward& back) {
    const Tensor dy = back.of(y);
    NodeBuilder grad(back.scope(), kAveragePoolGrad);
    grad.input("dy", dy);
    const Tensor dx = grad.output(DType::f32, x.shape);
    grad.on_bind([=](Binder& b) { b.launch(b.pixels(dx), AveragePoolGrad{fine, coarse, b.data(dy), b.data(dx)}); });
    back.add(x, dx);
  });
  return y;
}

Tensor unfold(const Scope& scope, const Tensor& x, Index width) {
  NodeBuilder node(scope, kUnfold, {{"width", width}});
  node.input("x", x, DType::f32, {kAny, kAny});
  node.require(x[0] >= width, "x to hold a run");
  Tensor y = node.output(DType::f32, {x[0] - width + 1, width * x[1]});
  node.on_bind([=](Binder& b) { b.launch(b.rows(y, width, x[1]), Unfold{width, x[1], b.data(x), b.data(y)}); });
  node.on_gradient([=](Backward& back) {
    const Tensor dy = back.of(y);
    NodeBuilder grad(back.scope(), kUnfoldGrad, {{"width", width}});
    grad.input("dy", dy);
    const Tensor dx = grad.output(DType::f32, x.shape);
    grad.on_bind([=](Binder& b) { b.launch(b.pixels(dx), UnfoldGrad{y[0], width, x[1], b.data(dy), b.data(dx)}); });
    back.add(x, dx);
  });
  return y;
}

Tensor gram(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kGram);
  node.input("x", x);
  const Index channels = x[-1];
  const Index positions = x.size() / channels;
  const float mean = 1 / static_cast<float>(positions);
  // The sums are a linear layer's weight gradient, where both its input and its output's gradient are x.
  const Convolution product{Convolution::Pass::weight_gradient, 1, 1, positions, channels, channels};
  const Tensor sums = node.scratch(DType::f32, {channels, channels});
  Tensor y = node.output(DType::f32, sums.shape);
  node.flops(product.flops());
  node.on_bind([=](Binder& b) {
    Convolution call = product;
    call.x = call.y = b.data(x);
    call.w = b.data(sums);
    b.call(call);
    b.launch(Binder::items(y.size()), AddTranspose{channels, mean / 2, b.data(sums), b.data(y)});
  });
  node.on_gradient([=](Backward& back) {
    back.add(x, linear(back.scope(), x, add_transpose(back.scope().part("symmetric"), back.of(y), mean), {}));
  });
  return y;
}

Tensor squared_error(const Scope& scope, const Tensor& x, const Tensor& target, const Tensor& scale, float weight) {
  NodeBuilder node(scope, kSquaredError, {{"weight", weight}});
  node.input("x", x);
  node.input("target", target, DType::f32, x.shape);
  node.input("scale", scale, DType::f32, {1});
  return sum_terms(node, x, weight,
                   [=](const Binder& b) { return SquaredError{b.data(x), b.data(target), b.data(scale)}; });
}

Tensor total_variation(const Scope& scope, const Tensor& x, float weight) {
  NodeBuilder node(scope, kTotalVariation, {{"weight", weight}});
  node.input("x", x, DType::f32, {kAny, kAny, kAny, kAny});
  return sum_terms(node, x, weight / static_cast<float>(x.size()),
                   [=](const Binder& b) { return TotalVariation{{x[1], x[2], x[3]}, b.data(x)}; });
}

}  // namespace cairn::style
