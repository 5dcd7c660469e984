#include "ops/nn/pointwise.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/pointwise_kernels.h"

namespace cairn {
namespace {

const Op kAdd{"add"};
const Op kCast{"cast"};
const Op kRelu{"relu"};
const Op kReluGrad{"relu_grad"};

// A node that is nothing but an epilogue, and so can be fused into the producer of x.
Tensor epilogue_node(NodeBuilder& node, const Tensor& x, const Epilogue& epilogue) {
  node.floats("x", x, x.shape);
  node.floats("addend", epilogue.addend, x.shape);
  node.floats("gate", epilogue.gate, x.shape);
  node.fusion(Fusion::pointwise, epilogue);
  Tensor y = node.output_over(x);
  node.on_bind([=](Binder& b) {
    const Work work = b.pixels(y);
    b.launch(work, ApplyEpilogue{b.floats(x), {}, b.epilogue(), b.floats(y), work.channels});
  });
  return y;
}

}  // namespace

Tensor add(const Scope& scope, const Tensor& x, const Tensor& addend) {
  NodeBuilder node(scope, kAdd);
  Tensor y = epilogue_node(node, x, {.addend = addend});
  node.on_gradient([=](Backward& back) {
    back.add(x, back.of(y));
    back.add(addend, back.of(y));
  });
  return y;
}

Tensor cast(const Scope& scope, const Tensor& x, DType dtype) {
  if (!x || x.dtype == dtype) return x;
  NodeBuilder node(scope, kCast);
  node.floats("x", x, x.shape);
  node.fusion(Fusion::conversion);
  Tensor y = node.output(dtype, x.shape, x.count);
  node.on_bind([=](Binder& b) {
    const Work work = y.shape.size() == 1 && y.count == kNoValue ? Binder::items(1, y[0]) : b.pixels(y);
    b.launch_together(work, Cast{b.floats(x), b.floats(y), work.channels});
  });
  node.on_gradient([=](Backward& back) { back.add(x, cast(back.scope(), back.of(y), x.dtype)); });
  return y;
}

Tensor relu(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kRelu);
  Tensor y = epilogue_node(node, x, {.relu = true});
  node.on_gradient([=](Backward& back) {
    NodeBuilder grad(back.scope(), kReluGrad);
    back.add(x, epilogue_node(grad, back.of(y), {.gate = y}));
  });
  return y;
}

}  // namespace cairn
