#include "ops/nn/bilinear.h"

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/nn/bilinear_kernels.h"

namespace cairn {
namespace {

const Op kUpsampleBilinear{"upsample_bilinear"};
const Op kUpsampleBilinearGrad{"upsample_bilinear_grad"};
const Op kSampleUpsampled{"sample_upsampled"};
const Op kSampleUpsampledGrad{"sample_upsampled_grad"};

template <bool kGradient>
Tensor resample_twofold(NodeBuilder& node, const Tensor& x, DType dtype) {
  node.floats("x", x, {kAny, kAny, kAny, kAny});
  node.fusion(Fusion::producer);
  const Grid from{x[1], x[2], x[3]};
  const Grid to = kGradient ? Grid{x[1] / 2, x[2] / 2, x[3]} : Grid{2 * x[1], 2 * x[2], x[3]};
  Tensor y = node.output_per_row(x, dtype, {to.height, to.width, to.channels});
  node.on_bind([=](Binder& b) {
    b.launch(b.pixels(y), ResampleTwofold<kGradient>{from, to, b.floats(x), b.epilogue(), b.floats(y)});
  });
  return y;
}

}  // namespace

Tensor upsample_bilinear(const Scope& scope, const Tensor& x) {
  NodeBuilder node(scope, kUpsampleBilinear, {{"scale", 2}});
  Tensor y = resample_twofold<false>(node, x, x.dtype);
  node.on_gradient([=](Backward& back) {
    NodeBuilder grad(back.scope(), kUpsampleBilinearGrad, back.attributes());
    back.add(x, resample_twofold<true>(grad, back.of(y), x.dtype));
  });
  return y;
}

Tensor sample_upsampled(const Scope& scope, const Tensor& x, const Tensor& places, const Tensor& picks) {
  const auto declare_places = [=](NodeBuilder& reader) {
    reader.input("places", places, DType::f32, {x[0], kAny, 2});
    reader.input("picks", picks, DType::i32, {x[0], places[1]});
  };
  const auto view = [=](const Binder& b) {
    return SamplePlaces{{x[1], x[2], x[3]}, places[1], b.finite(places), b.indices(picks, x[3] + 1)};
  };

  NodeBuilder node(scope, kSampleUpsampled, {{"scale", 2}});
  node.input("x", x, DType::f32, {kAny, kAny, kAny, kAny});
  declare_places(node);
  Tensor y = node.output_per_row(x, DType::f32, picks ? Shape{places[1]} : Shape{places[1], x[3]});
  node.on_bind([=](Binder& b) { b.launch(b.rows(y, y.row_size()), SampleUpsampled{view(b), b.data(x), b.data(y)}); });
  node.on_gradient([=](Backward& back) {
    const Tensor dy = back.of(y);
    NodeBuilder grad(back.scope(), kSampleUpsampledGrad, back.attributes());
    grad.input("dy", dy);
    declare_places(grad);
    const Tensor dx = grad.output(DType::f32, x.shape, x.count);
    grad.on_bind([=](Binder& b) { b.launch(b.rows(dx, x[3]), SampleUpsampledGrad{view(b), b.data(dy), b.data(dx)}); });
    back.add(x, dx);
  });
  return y;
}

}  // namespace cairn
