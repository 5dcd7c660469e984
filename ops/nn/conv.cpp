#include "ops/nn/conv.h"

#include <utility>

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/sum.h"

namespace cairn {
namespace {

using Pass = Convolution::Pass;

struct ConvolutionOps {
  Op forward;
  Op data_gradient;
  Op weight_gradient;
};
const ConvolutionOps kConv{Op{"conv"}, Op{"conv_data_grad"}, Op{"conv_weight_grad"}};
const ConvolutionOps kLinear{Op{"linear"}, Op{"linear_data_grad"}, Op{"linear_weight_grad"}};

// Binds one pass of `sizes`, with the node's epilogue.
void bind_pass(NodeBuilder& node, const Convolution& sizes, Pass pass, const Tensor& x, const Tensor& w,
               const Tensor& y, const Tensor& bias = {}) {
  node.flops(sizes.flops());
  if (pass != Pass::weight_gradient) node.fusion(Fusion::producer);
  node.on_bind([=](Binder& b) {
    Convolution call = sizes;
    call.pass = pass;
    call.dtype = x.dtype;
    call.x = b.data(x);
    call.w = b.data(w);
    call.y = b.data(y);
    call.bias = b.data(bias);
    call.count = b.live_rows(x).data;

    // Devices fuse what models need. The rest is a second pass.
    BoundEpilogue rest = b.epilogue();
    const auto fits = [&](Floats operand) { return operand.is_bf16 == b.floats(x).is_bf16; };
    if (fits(rest.addend)) call.addend = std::exchange(rest.addend, {}).data;
    if (!rest.addend && pass == Pass::forward) call.relu = std::exchange(rest.relu, false);
    if (!rest.addend && pass == Pass::data_gradient && fits(rest.gate)) call.gate = std::exchange(rest.gate, {}).data;
    b.call(call);
    if (!rest.addend && !rest.relu && !rest.gate) return;
    const Tensor& result = pass == Pass::forward ? y : x;
    b.launch(b.pixels(result), ApplyEpilogue{b.floats(result), {}, rest, b.floats(result), result[-1]});
  });
}

void differentiate(Backward& back, const ConvolutionOps& ops, const Convolution& sizes, const Tensor& x,
                   const Tensor& w, const Tensor& bias, const Tensor& y) {
  const Tensor dy = cast(back.scope().part("cast"), back.of(y), x.dtype);
  if (back.wants(bias)) back.add(bias, sum_rows(back.scope().part("bias"), dy));
  if (back.wants(w)) {
    NodeBuilder node(back.scope().part("weight"), ops.weight_gradient, back.attributes());
    node.input("x", x, x.dtype);
    node.input("dy", dy, x.dtype);
    const Tensor dw = node.output(x.dtype, w.shape);
    bind_pass(node, sizes, Pass::weight_gradient, x, dw, dy);
    back.add(w, dw);
  }
  if (back.wants(x)) {
    NodeBuilder node(back.scope(), ops.data_gradient, back.attributes());
    node.input("dy", dy, x.dtype);
    node.input("weight", w, x.dtype);
    const Tensor dx = node.output(x.dtype, x.shape, x.count);
    bind_pass(node, sizes, Pass::data_gradient, dx, w, dy);
    back.add(x, dx);
  }
}

struct Signature {
  Shape x;
  Shape weight;
  Shape y;
};

Tensor convolution(const Scope& scope, const ConvolutionOps& ops, const Convolution& sizes, const Signature& shapes,
                   const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Tensor stored_weight = cast(scope.part("weight"), weight, x.dtype);
  const Tensor stored_bias = cast(scope.part("bias"), bias, x.dtype);
  const Attributes attributes{
      {"kernel_size", sizes.kernel_size}, {"stride", sizes.stride}, {"padding", sizes.padding()}};
  NodeBuilder node(scope, ops.forward, &ops == &kConv ? attributes : Attributes{});
  node.floats("x", x, shapes.x);
  node.input("weight", stored_weight, x.dtype, shapes.weight);
  node.input("bias", stored_bias, x.dtype, {sizes.out_channels});
  node.require(sizes.kernel_size % 2 == 1, "an odd kernel size");
  Tensor y = node.output(x.dtype, shapes.y, x.count);
  bind_pass(node, sizes, Pass::forward, x, stored_weight, y, stored_bias);
  node.on_gradient([=, &ops](Backward& back) { differentiate(back, ops, sizes, x, stored_weight, bias, y); });
  return y;
}

}  // namespace

Tensor conv(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias, Index stride) {
  const Convolution sizes{.batch = x[0],
                          .height = x[1],
                          .width = x[-2],
                          .in_channels = x[-1],
                          .out_channels = weight[0],
                          .kernel_size = weight[1],
                          .stride = stride};
  const Signature shapes{{kAny, kAny, kAny, kAny},
                         {kAny, sizes.kernel_size, sizes.kernel_size, sizes.in_channels},
                         {sizes.batch, sizes.out_height(), sizes.out_width(), sizes.out_channels}};
  return convolution(scope, kConv, sizes, shapes, x, weight, bias);
}

Tensor linear(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const Convolution sizes{
      .batch = x[0], .height = 1, .width = x.row_size() / x[-1], .in_channels = x[-1], .out_channels = weight[0]};
  Signature shapes{x.shape, {kAny, sizes.in_channels}, x.shape};
  shapes.y.back() = sizes.out_channels;
  return convolution(scope, kLinear, sizes, shapes, x, weight, bias);
}

}  // namespace cairn
