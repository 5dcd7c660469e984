#include "ops/loss/losses.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/loss/losses_kernels.h"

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

// Completes a loss's node, given what makes its Loss.
template <class MakeLoss>
Tensor loss_node(NodeBuilder& node, const Tensor& x, LossShape shape, std::optional<float> divisor,
                 const MakeLoss& make) {
  Tensor loss = node.output(DType::f32, {1});
  const Tensor derivative = node.output(DType::f32, x.shape, x.count);
  const Tensor sums = node.scratch(DType::f32, {ceil_div(x[0] * shape.terms, kLossBlock)});
  node.on_bind([=](Binder& b) {
    const LossScale scale{divisor.value_or(0), b.live_rows(x), shape.default_divisor};
    b.launch(b.rows(sums), SumLossTerms{make(b), b.rows(x, shape.terms), scale, b.data(derivative), b.data(sums)});
    b.launch(Binder::items(1), FinishLoss{b.data(sums), sums[0], b.guard(), b.data(loss)});
  });
  node.on_gradient([=](Backward& back) { back.add(x, derivative); });
  return loss;
}

}  // namespace

Tensor softmax_loss(const Scope& scope, const Tensor& logits, const Tensor& labels) {
  NodeBuilder node(scope, kSoftmaxLoss);
  node.input("logits", logits, DType::f32, {kAny, kAny});
  node.input("labels", labels, DType::i32, {logits[0]});
  return loss_node(node, logits, {}, {},
                   [=](const Binder& b) { return SoftmaxLoss{b.data(logits), b.indices(labels, logits[1])}; });
}

Tensor sigmoid_loss(const Scope& scope, const Tensor& logits, const Tensor& targets, std::optional<float> divisor) {
  NodeBuilder node(scope, kSigmoidLoss, {{"divisor", divisor.value_or(0)}});
  node.input("logits", logits);
  node.input("targets", targets, DType::i32, logits.shape);
  return loss_node(node, logits, {logits.row_size(), logits.row_size()}, divisor,
                   [=](const Binder& b) { return SigmoidLoss{b.data(logits), b.indices(targets, 2)}; });
}

Tensor l1_loss(const Scope& scope, const Tensor& prediction, const Tensor& target, const Tensor& rows,
               std::optional<float> divisor, float beta) {
  NodeBuilder node(scope, kL1Loss, {{"divisor", divisor.value_or(0)}, {"beta", beta}});
  node.input("prediction", prediction, DType::f32, {kAny, kAny});
  node.input("target", target, DType::f32, prediction.shape);
  node.input("rows", rows, DType::i32, rows.shape.size() == 1 ? Shape{prediction[0]} : prediction.shape);
  return loss_node(node, prediction, {.terms = prediction[1]}, divisor, [=](const Binder& b) {
    return L1Loss{b.data(prediction), b.data(target), b.indices(rows, 2), prediction.size() / rows.size(), beta};
  });
}

}  // namespace cairn
