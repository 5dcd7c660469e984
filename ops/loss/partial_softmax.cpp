#include "ops/loss/partial_softmax.h"

#include "engine/graph/autodiff.h"
#include "ops/loss/losses_kernels.h"
#include "ops/loss/partial_softmax_kernels.h"
#include "ops/nn/row_sum.h"

namespace cairn {

const Op kPartialSoftmaxLoss{"partial_softmax_loss"};

Tensor partial_softmax_loss(const Scope& scope, const Tensor& logits, const Tensor& labels, float weight) {
  NodeBuilder node(scope, kPartialSoftmaxLoss, {{"weight", weight}});
  node.input("logits", logits, DType::f32, {kAny, kAny, kAny, kAny});
  node.input("labels", labels, DType::i32, {logits[0], logits[1] * logits[3]});
  Tensor loss = node.output(DType::f32, {1});
  const Tensor derivative = node.output(DType::f32, logits.shape, logits.count);
  const Tensor terms = node.scratch(DType::f32, labels.shape);
  const Tensor labelled = node.scratch(DType::f32, {1});
  const RowSum sum(node, 1, terms.size(), 1);
  node.on_bind([=](Binder& b) {
    const Work work = b.rows(logits, labels[1]);
    const Indices checked = b.indices(labels, logits[2] + 1);
    const PlainTerm live_terms{b.floats(terms), terms.size(), 1, work.rows, work.per_row};
    b.launch(work, FlagLabelled{checked, b.data(terms)});
    sum.bind(b, live_terms, b.data(labelled));
    b.launch(work, PartialSoftmaxLoss{b.data(logits), checked, logits[3], weight, b.data(labelled), b.data(terms),
                                      b.data(derivative)});
    sum.bind(b, live_terms, b.data(loss));
    b.launch(Binder::items(1), FinishLoss{b.data(loss), 1, b.guard(), b.data(loss)});
  });
  node.on_gradient([=](Backward& back) { back.add(logits, derivative); });
  return loss;
}

}  // namespace cairn
