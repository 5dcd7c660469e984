#include "ops/optim/gradients.h"

#include "ops/nn/row_sum.h"
#include "ops/optim/gradients_kernels.h"

namespace cairn {

const Op kAccumulate{"accumulate"};
const Op kVeto{"veto"};
const Op kGradientNorm{"gradient_norm"};
const Op kClipGradients{"clip_gradients"};

Index flat_gradients(NodeBuilder& node, const Tensor& gradients) {
  node.input("gradients", gradients, DType::f32, {kAny});
  node.require(gradients[0] % kFlatRow == 0, "a flat buffer of whole rows");
  return gradients[0] / kFlatRow;
}

Tensor accumulate(const Scope& scope, const Tensor& sum, const Tensor& gradients, const Tensor& first, float scale) {
  NodeBuilder node(scope, kAccumulate, {{"scale", scale}});
  const Index rows = flat_gradients(node, gradients);
  node.input("sum", sum, DType::f32, gradients.shape);
  node.input("first", first, DType::i32, {1});
  node.on_bind([=](Binder& b) {
    b.launch(Binder::items(rows, kFlatRow),
             Accumulate{kFlatRow, b.indices(first, 2), scale, b.data(gradients), b.data(sum)});
  });
  return node.update(sum);
}

Tensor veto(const Scope& scope, const Tensor& gradients) {
  NodeBuilder node(scope, kVeto);
  flat_gradients(node, gradients);
  node.on_bind([=](Binder& b) { b.launch(Binder::items(1), Veto{b.guard().record, b.data(gradients)}); });
  return node.update(gradients);
}

Tensor gradient_norm(const Scope& scope, const Tensor& gradients) {
  NodeBuilder node(scope, kGradientNorm);
  const Index rows = flat_gradients(node, gradients);
  Tensor norm = node.output(DType::f32, {1});
  const Tensor squares = node.scratch(DType::f32, {kFlatRow});
  const RowSum sum(node, 1, rows, kFlatRow);
  node.on_bind([=](Binder& b) {
    sum.bind(b, SquareTerm{b.data(gradients), rows, kFlatRow}, b.data(squares));
    b.launch(Binder::items(1), RootOfSum{b.data(squares), kFlatRow, b.guard(), b.data(norm)});
  });
  return norm;
}

Tensor clip_gradients(const Scope& scope, const Tensor& gradients, const Tensor& norm, float limit) {
  NodeBuilder node(scope, kClipGradients, {{"limit", limit}});
  const Index rows = flat_gradients(node, gradients);
  node.input("norm", norm, DType::f32, {1});
  node.on_bind([=](Binder& b) {
    b.launch(Binder::items(rows, kFlatRow),
             ClipGradients{kFlatRow, limit, b.guard().record, b.data(norm), b.data(gradients)});
  });
  return node.update(gradients);
}

}  // namespace cairn
