#include "ops/nn/class_linear.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/class_linear_kernels.h"

namespace cairn {
namespace {

const Op kClassLinear{"class_linear"};
const Op kClassLinearGrad{"class_linear_grad"};

// One pass over x gives dx and each row's part in the parameters' gradients, which are then summed by class.
void differentiate_classes(Backward& back, const ClassLinearSizes& sizes, const Tensor& x, const Tensor& weight,
                           const Tensor& bias, const Tensor& labels, const Tensor& dy) {
  NodeBuilder node(back.scope(), kClassLinearGrad);
  node.input("dy", dy);
  node.input("x", x, x.dtype);
  node.input("weight", weight);
  node.input("labels", labels, DType::i32);
  node.fusion(Fusion::producer);
  const Tensor dx = node.output_over(x);  // after a ReLU, it is the last to read x, as its gate
  const Tensor dweight = node.output(DType::f32, weight.shape);
  const Tensor dbias = node.output(DType::f32, bias.shape);
  const Index blocks = ceil_div(sizes.positions, BlockGradients::kPositions);
  const Tensor weight_sums = node.scratch(DType::f32, {x[0], blocks, sizes.outputs, sizes.channels});
  const Tensor bias_sums = node.scratch(DType::f32, {x[0], blocks, sizes.outputs});
  const Tensor sets = node.scratch(DType::i32, {sizes.classes, ceil_div(x[0], ClassMembers::kWordBits)});
  node.on_bind([=](Binder& b) {
    const Indices checked = b.indices(labels, sizes.classes + 1);
    const BlockGradients sums{b.data(weight_sums), b.data(bias_sums), blocks};
    const auto pass = [&]<int K> {
      b.launch(b.rows(x, blocks, sizes.channels), ClassLinearGrad<K>{sizes, checked, b.floats(x), b.data(dy),
                                                                     b.data(weight), b.epilogue(), b.floats(dx), sums});
    };
    sizes.outputs == 1 ? pass.operator()<1>() : pass.operator()<4>();
    const ClassMembers members{b.data<std::uint32_t>(sets), sets[1]};
    b.launch(b.rows(sets, members.words), FindMembers{checked, b.live_rows(x), members});
    b.launch(b.rows(dweight, 1, dweight.row_size()), SumByClass{sizes, members, sums, b.data(dweight), b.data(dbias)});
  });
  back.add(x, dx);
  back.add(weight, dweight);
  back.add(bias, dbias);
}

}  // namespace

Tensor class_linear(const Scope& scope, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const Tensor& labels) {
  NodeBuilder node(scope, kClassLinear);
  node.floats("x", x, {kAny, kAny, kAny});
  node.input("weight", weight, DType::f32, {kAny, kAny, x[2]});
  node.input("bias", bias, DType::f32, {weight[0], weight[1]});
  node.input("labels", labels, DType::i32, {x[0]});
  node.require(weight[1] == 1 || weight[1] == 4, "one output for each class, or four");
  const ClassLinearSizes sizes{weight[0], x[1], weight[1], x[2]};
  Tensor y = node.output_per_row(x, DType::f32, {sizes.positions, sizes.outputs});
  node.flops(2.0 * static_cast<double>(y.size() * sizes.channels));
  node.on_bind([=](Binder& b) {
    b.launch(
        b.rows(y, y.row_size(), sizes.channels),
        ClassLinear{sizes, b.indices(labels, sizes.classes + 1), b.floats(x), b.data(weight), b.data(bias), b.data(y)});
  });
  node.on_gradient([=](Backward& back) { differentiate_classes(back, sizes, x, weight, bias, labels, back.of(y)); });
  return y;
}

}  // namespace cairn
