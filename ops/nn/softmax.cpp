#include "ops/nn/softmax.h"

#include "engine/runtime/binder.h"
#include "ops/nn/softmax_kernels.h"

namespace cairn {

const Op kSoftmax{"softmax"};

Tensor softmax(const Scope& scope, const Tensor& logits, float scale) {
  NodeBuilder node(scope, kSoftmax, {{"scale", scale}});
  node.input("logits", logits, DType::f32, {kAny, kAny});
  Tensor y = node.output_per_row(logits, DType::f32, {logits[1]});
  node.on_bind([=](Binder& b) { b.launch(b.rows(y), Softmax{b.data(logits), logits[1], scale, b.data(y)}); });
  return y;
}

}  // namespace cairn
