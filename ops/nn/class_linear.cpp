#include "ops/nn/class_linear.h"

#include "engine/autodiff.h"
#include "ops/nn/class_linear_kernels.h"
#include "ops/nn/row_sum.h"

namespace cairn {
namespace {

const Op kClassLinear{"class_linear"};
const Op kClassLinearDataGrad{"class_linear_data_grad"};
const Op kClassLinearWeightGrad{"class_linear_weight_grad"};

Tensor class_data_gradient(const Scope& scope, const ClassLinearSizes& sizes, const Tensor& x, const Tensor& weight,
                           const Tensor& labels, const Tensor& dy) {
  NodeBuilder node(scope, kClassLinearDataGrad);
  node.input("dy", dy);
  node.input("weight", weight);
  node.input("labels", labels, DType::i32);
  node.fusion(Fusion::producer);
  Tensor dx = node.output_over(x);  // after a ReLU, it is the last to read x, as its gate
  node.on_bind([=](Binder& b) {
    b.launch(b.pixels(dx), ClassLinearDataGrad{sizes, b.indices(labels, sizes.classes + 1), b.data(dy), b.data(weight),
                                               b.epilogue(), b.reals(dx)});
  });
  return dx;
}

// Sums over each row's positions, and then over each class's rows. Returns the weight's and the bias's gradients.
std::pair<Tensor, Tensor> class_weight_gradient(const Scope& scope, const ClassLinearSizes& sizes, const Tensor& x,
                                                const Tensor& labels, const Tensor& dy) {
  NodeBuilder node(scope, kClassLinearWeightGrad);
  node.input("x", x, x.dtype);
  node.input("dy", dy);
  node.input("labels", labels, DType::i32);
  const Tensor dw = node.output(DType::f32, {sizes.classes, sizes.outputs, sizes.channels});
  const Tensor db = node.output(DType::f32, {sizes.classes, sizes.outputs});
  const Tensor by_row = node.scratch(DType::f32, {x[0], sizes.outputs, sizes.channels});
  const RowSum weight_sum(node, x[0] * sizes.outputs, sizes.positions, sizes.channels);
  const RowSum bias_sum(node, x[0], sizes.positions, sizes.outputs);
  node.on_bind([=](Binder& b) {
    const auto sum_by_class = [&](const Tensor& result) {
      b.launch(Binder::items(sizes.classes, result.row_size()),
               SumByClass{b.indices(labels, sizes.classes + 1), b.live_rows(x), b.data(by_row), b.data(result),
                          result.row_size()});
    };
    weight_sum.bind(b, OuterTerm{sizes, b.live_rows(x), b.reals(x), b.data(dy)}, b.data(by_row));
    sum_by_class(dw);
    bias_sum.bind(b, PlainTerm{b.reals(dy), sizes.positions, sizes.outputs}, b.data(by_row));
    sum_by_class(db);
  });
  return {dw, db};
}

}  // namespace

Tensor class_linear(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Tensor& labels) {
  NodeBuilder node(scope, kClassLinear);
  node.reals("x", x, {kAny, kAny, kAny});
  node.input("weight", weight, DType::f32, {kAny, kAny, x[2]});
  node.input("bias", bias, DType::f32, {weight[0], weight[1]});
  node.input("labels", labels, DType::i32, {x[0]});
  const ClassLinearSizes sizes{weight[0], x[1], weight[1], x[2]};
  Tensor y = node.output_per_row(x, DType::f32, {sizes.positions, sizes.outputs});
  node.flops(2.0 * static_cast<double>(y.size() * sizes.channels));
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(y, y.row_size(), sizes.channels), ClassLinear{sizes, b.indices(labels, sizes.classes + 1),
                                                                  b.reals(x), b.data(weight), b.data(bias), b.data(y)});
  });
  node.on_gradient([=](Backward& back) {
    const auto [dw, db] = class_weight_gradient(back.scope().part("weight"), sizes, x, labels, back.of(y));
    back.add(weight, dw);
    back.add(bias, db);
    back.add(x, class_data_gradient(back.scope(), sizes, x, weight, labels, back.of(y)));
  });
  return y;
}

}  // namespace cairn
