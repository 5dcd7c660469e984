#include "ops/nn/sum.h"

#include "engine/graph/autodiff.h"
#include "ops/nn/row_sum.h"

namespace cairn {

const Op kSumRows{"sum_rows"};
const Op kRepeatRows{"repeat_rows"};

Tensor sum_rows(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kSumRows);
  node.floats("x", x, x.shape);
  node.require(x.shape.size() >= 2, "x to have rows");
  const Index channels = x[-1];
  const Index rows = x.size() / channels;
  Tensor y = node.output(DType::f32, {channels});
  const RowSum sum(node, 1, rows, channels);
  node.on_bind(
      [=](Binder& b) { sum.bind(b, PlainTerm{b.floats(x), rows, channels, b.live_rows(x), rows / x[0]}, b.data(y)); });
  return y;
}

Tensor repeat_rows(const Scope& scope, const Tensor& x, Index times) {
  NodeBuilder node(scope, kRepeatRows, {{"times", times}});
  node.input("x", x, DType::f32, {kAny});
  Tensor y = node.output(DType::f32, {times, x[0]});
  node.on_bind([=](Binder& b) { b.launch(b.pixels(y), RepeatRows{b.data(x), b.data(y), x[0]}); });
  node.on_gradient([=](Backward& back) { back.add(x, sum_rows(back.scope(), back.of(y))); });
  return y;
}

}  // namespace cairn
