#include "ops/nn/overlap.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/overlap_kernels.h"
#include "ops/nn/sum.h"

namespace cairn {

const Op kOverlapBlocks{"overlap_blocks"};
const Op kOverlapBlocksGrad{"overlap_blocks_grad"};

Tensor overlap_blocks(const Scope& scope, const Tensor& x, const Tensor& bias) {
  NodeBuilder node(scope, kOverlapBlocks, {{"kernel_size", 4}, {"stride", 2}, {"padding", 1}});
  node.floats("x", x, {kAny, kAny, kAny, 4, 4, kAny});
  node.input("bias", bias, DType::f32, {x[5]});
  const Grid fine{2 * x[1], 2 * x[2], x[5]};
  Tensor y = node.output_per_row(x, DType::f32, {fine.height, fine.width, fine.channels});
  node.on_bind([=](Binder& b) { b.launch(b.pixels(y), OverlapBlocks{fine, b.floats(x), b.data(bias), b.data(y)}); });
  node.on_gradient([=](Backward& back) {
    const Tensor dy = back.of(y);
    back.add(bias, sum_rows(back.scope().part("bias"), dy));
    NodeBuilder grad(back.scope(), kOverlapBlocksGrad, back.attributes());
    grad.input("dy", dy);
    const Tensor dx = grad.output(x.dtype, x.shape, x.count);
    grad.on_bind([=](Binder& b) { b.launch(b.pixels(dx), OverlapBlocksGrad{fine, b.data(dy), b.floats(dx)}); });
    back.add(x, dx);
  });
  return y;
}

}  // namespace cairn
