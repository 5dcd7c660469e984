#include "ops/loss/losses.h"

#include "engine/autodiff.h"
#include "ops/loss/losses_kernels.h"
#include "ops/nn/row_sum.h"

namespace cairn {
namespace {

const Op kSoftmaxLoss{"softmax_loss"};
const Op kSigmoidLoss{"sigmoid_loss"};
const Op kL1Loss{"l1_loss"};

// For each row of the prediction.
struct LossShape {
  Index terms = 1;
  Index default_divisor = 1;
};

// Completes a loss's node, given what makes its kernel.
template <class MakeKernel>
Tensor loss_node(NodeBuilder& node, const Tensor& x, LossShape shape, std::optional<float> divisor, MakeKernel kernel) {
  Tensor loss = node.output(DType::f32, {1});
  const Tensor derivative = node.output(DType::f32, x.shape, x.count);
  const Tensor terms = node.scratch(DType::f32, {x[0], shape.terms});
  const RowSum sum(node, 1, terms.size(), 1);
  node.on_bind([=](Binder& b) {
    const LossScale scale{divisor.value_or(0), b.live_rows(x), shape.default_divisor};
    b.launch(b.rows(x, shape.terms), kernel(b, LossResults{scale, b.data(terms), b.data(derivative)}));
    sum.bind(b, PlainTerm{b.reals(terms), terms.size(), 1, b.live_rows(x), shape.terms}, b.data(loss));
    b.launch(Binder::items(1), RequireFinite{b.finite(loss)});
  });
  node.on_gradient([=](Backward& back) { back.add(x, derivative); });
  return loss;
}

}  // namespace

Tensor softmax_loss(const Scope& scope, const Tensor& logits, const Tensor& labels) {
  NodeBuilder node(scope, kSoftmaxLoss);
  node.input("logits", logits, DType::f32, {kAny, kAny});
  node.input("labels", labels, DType::i32, {logits[0]});
  return loss_node(node, logits, {}, {}, [=](Binder& b, const LossResults& out) {
    return SoftmaxLoss{b.data(logits), b.indices(labels, logits[1]), out};
  });
}

Tensor sigmoid_loss(const Scope& scope, const Tensor& logits, const Tensor& targets, std::optional<float> divisor) {
  NodeBuilder node(scope, kSigmoidLoss);
  node.input("logits", logits);
  node.input("targets", targets, DType::i32, logits.shape);
  return loss_node(
      node, logits, {logits.row_size(), logits.row_size()}, divisor,
      [=](Binder& b, const LossResults& out) { return SigmoidLoss{b.data(logits), b.indices(targets, 2), out}; });
}

Tensor l1_loss(const Scope& scope, const Tensor& prediction, const Tensor& target, const Tensor& rows,
               std::optional<float> divisor, float beta) {
  NodeBuilder node(scope, kL1Loss);
  node.input("prediction", prediction, DType::f32, {kAny, kAny});
  node.input("target", target, DType::f32, prediction.shape);
  node.input("rows", rows, DType::i32, rows.shape.size() == 1 ? Shape{prediction[0]} : prediction.shape);
  return loss_node(node, prediction, {.terms = prediction[1]}, divisor, [=](Binder& b, const LossResults& out) {
    return L1Loss{b.data(prediction), b.data(target), b.indices(rows, 2), prediction.size() / rows.size(), beta, out};
  });
}

}  // namespace cairn
