#include "ops/nn/pool.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/pool_kernels.h"

namespace cairn {
namespace {

const Op kMaxPool{"max_pool"};
const Op kMaxPoolGrad{"max_pool_grad"};

Tensor max_pool_gradient(const Backward& back, const PoolSizes& sizes, const Tensor& x, const Tensor& dy) {
  NodeBuilder node(back.scope(), kMaxPoolGrad, back.attributes());
  node.floats("dy", dy, dy.shape);
  node.floats("x", x, x.shape);
  node.fusion(Fusion::producer);
  Tensor dx = node.output(x.dtype, x.shape, x.count);
  const Tensor taps = node.scratch(DType::f32, dy.shape);
  node.on_bind([=](Binder& b) {
    b.launch(b.pixels(dy), MaxPool<true>{sizes, b.floats(x), b.floats(taps)});
    b.launch(b.pixels(dx), MaxPoolGrad{sizes, b.data(taps), b.floats(dy), b.epilogue(), b.floats(dx)});
  });
  return dx;
}

}  // namespace

Tensor max_pool(const Scope& scope, const Tensor& x, Index kernel_size, Index stride) {
  NodeBuilder node(scope, kMaxPool, {{"kernel_size", kernel_size}, {"stride", stride}, {"padding", kernel_size / 2}});
  node.floats("x", x, {kAny, kAny, kAny, kAny});
  node.require(kernel_size % 2 == 1, "an odd kernel size");
  const PoolSizes sizes{
      {x[1], x[2], x[3]}, {ceil_div(x[1], stride), ceil_div(x[2], stride), x[3]}, kernel_size / 2, stride};
  Tensor y = node.output_per_row(x, x.dtype, {sizes.out.height, sizes.out.width, x[3]});
  node.on_bind([=](Binder& b) { b.launch(b.pixels(y), MaxPool<false>{sizes, b.floats(x), b.floats(y)}); });
  node.on_gradient([=](Backward& back) { back.add(x, max_pool_gradient(back, sizes, x, back.of(y))); });
  return y;
}

}  // namespace cairn
