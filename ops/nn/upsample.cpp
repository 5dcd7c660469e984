#include "ops/nn/upsample.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/upsample_kernels.h"

namespace cairn {
namespace {

const Op kUpsample{"upsample"};
const Op kUpsampleGrad{"upsample_grad"};
const Op kSwapAxes{"swap_axes"};

// x[R, H, A, B, 2] -> [R, H, B, A, 2].
Tensor swap_axes(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kSwapAxes);
  node.input("x", x, DType::f32, {kAny, kAny, kAny, kAny, 2});
  Tensor y = node.output_per_row(x, DType::f32, {x[1], x[3], x[2], 2});
  node.on_bind([=](Binder& b) { b.launch(b.rows(y, y.row_size() / 2), SwapAxes{x[2], x[3], b.data(x), b.data(y)}); });
  node.on_gradient([=](Backward& back) { back.add(x, swap_axes(back.scope(), back.of(y))); });
  return y;
}

}  // namespace

Tensor upsample(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kUpsample, {{"scale", 2}});
  node.floats("x", x, {kAny, kAny, kAny, kAny});
  node.fusion(Fusion::producer);
  const Grid coarse{x[1], x[2], x[3]};
  const Grid fine{2 * x[1], 2 * x[2], x[3]};
  Tensor y = node.output_per_row(x, x.dtype, {fine.height, fine.width, fine.channels});
  node.on_bind(
      [=](Binder& b) { b.launch(b.pixels(y), Upsample{coarse, fine, b.floats(x), b.epilogue(), b.floats(y)}); });
  node.on_gradient([=](Backward& back) {
    const Tensor dy = back.of(y);
    NodeBuilder grad(back.scope(), kUpsampleGrad, back.attributes());
    grad.floats("dy", dy, y.shape);
    grad.fusion(Fusion::producer);
    const Tensor dx = grad.output(x.dtype, x.shape, x.count);
    grad.on_bind([=](Binder& b) {
      b.launch(b.pixels(dx), UpsampleGrad{coarse, fine, b.floats(dy), b.epilogue(), b.floats(dx)});
    });
    back.add(x, dx);
  });
  return y;
}

Tensor unfold_pixels(const Scope& scope, const Tensor& x) {
  return swap_axes(scope, x).reshaped({x[0], 2 * x[1], 2 * x[2]});
}

}  // namespace cairn
