#include "models/layers/layers.h"

#include <cmath>

#include "ops/nn/class_linear.h"
#include "ops/nn/conv.h"
#include "ops/nn/fold_norm.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/overlap.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/sum.h"

namespace cairn {
namespace {

constexpr Index kNormGroups = 32;

Init init_of(Fill fill, const Shape& shape) {
  const auto size = static_cast<float>(element_count(shape));
  if (fill == Fill::he) return {Init::Kind::normal, std::sqrt(2 * static_cast<float>(shape.back()) / size)};
  if (fill == Fill::xavier) return {Init::Kind::uniform, std::sqrt(3 * static_cast<float>(shape.front()) / size)};
  return {Init::Kind::normal, fill == Fill::small ? 0.01F : 0.001F};
}

// `shape` is [K, C] or [K, S, S, C].
Tensor weight_parameter(const Scope& scope, const Shape& shape, Fill fill, const Shape& file_shape = {}) {
  return scope.parameter({.name = "weight",
                          .shape = shape,
                          .init = init_of(fill, shape),
                          .file_axes = shape.size() == 4 ? std::vector{0, 3, 1, 2} : std::vector<int>{},
                          .file_shape = file_shape});
}

Tensor bias_parameter(const Scope& scope, Index channels) { return scope.parameter({"bias", {channels}}); }

// Of a transposed convolution, as the matrix [kernel_size * kernel_size * outputs, inputs].
Tensor transposed_weight(const Scope& scope, Index kernel_size, Index inputs, Index outputs) {
  const Init init{Init::Kind::normal, std::sqrt(2 / static_cast<float>(kernel_size * kernel_size * inputs))};
  return scope
      .parameter({.name = "weight",
                  .shape = {kernel_size, kernel_size, outputs, inputs},
                  .init = init,
                  .file_axes = {3, 2, 0, 1}})
      .reshaped({kernel_size * kernel_size * outputs, inputs});
}

}  // namespace

Affine affine_parameters(const Scope& scope, const Shape& shape, Fill fill) {
  return {weight_parameter(scope, shape, fill), bias_parameter(scope, shape[0])};
}

Tensor conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Fill fill) {
  const Affine layer = affine_parameters(scope, {shape.channels, shape.kernel_size, shape.kernel_size, x[-1]}, fill);
  return conv(scope, x, layer.weight, layer.bias, shape.stride);
}

Tensor normed_conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Norm norm) {
  const Tensor weight =
      weight_parameter(scope, {shape.channels, shape.kernel_size, shape.kernel_size, x[-1]}, Fill::he);
  const Scope norm_scope = scope.part("norm");
  const auto constant = [&](const char* name, float value) {
    const Update update = norm == Norm::group ? Update::undecayed : Update::frozen;
    return norm_scope.parameter({name, {shape.channels}, {.scale = value}, update});
  };
  const Affine affine{constant("weight", 1), constant("bias", 0)};
  if (norm == Norm::group) {
    return group_norm(norm_scope, conv(scope, x, weight, {}, shape.stride), affine.weight, affine.bias, kNormGroups);
  }
  const FrozenNorm frozen{affine.weight, affine.bias, constant("running_mean", 0), constant("running_var", 1)};
  const FoldedWeights folded = fold_norm(norm_scope, weight, frozen, x.dtype);
  return conv(scope, x, folded.weight, folded.bias, shape.stride);
}

Tensor conv_stack(const Scope& scope, const Scope::Name& stem, Tensor x, ConvStack size) {
  for (int layer = 1; layer <= size.convs; ++layer) {
    x = relu(scope, conv_layer(scope / Scope::Name(stem.text + std::to_string(layer), stem.source), x,
                               {size.channels, 3}, Fill::he));
  }
  return x;
}

Tensor deconv_layer(const Scope& scope, const Tensor& x, Index channels) {
  const Tensor weight = transposed_weight(scope, 2, x[3], channels);
  const Tensor bias = repeat_rows(scope.part("biases"), bias_parameter(scope, channels), 4);
  return linear(scope, x, weight, bias.reshaped({4 * channels})).reshaped({x[0], x[1], x[2], 2, 2, channels});
}

Tensor upconv_layer(const Scope& scope, const Tensor& x, Index channels) {
  const Tensor blocks = linear(scope, x, transposed_weight(scope, 4, x[3], channels), {});
  return overlap_blocks(scope.part("overlap"), blocks.reshaped({x[0], x[1], x[2], 4, 4, channels}),
                        bias_parameter(scope, channels));
}

Tensor linear_layer(const Scope& scope, const Tensor& x, Index channels, Fill fill) {
  const Shape flat{channels, x.row_size()};
  Shape shape = x.shape;
  shape[0] = channels;
  const Tensor weight = weight_parameter(scope, shape, fill, flat);
  return linear(scope, x.reshaped({x[0], x.row_size()}), weight.reshaped(flat), bias_parameter(scope, channels));
}

Tensor class_layer(const Scope& scope, const Tensor& x, const Affine& layer, Index outputs, const Tensor& labels) {
  const Index classes = layer.bias[0] / outputs;
  const Index positions = x.row_size() / x[-1];
  return class_linear(scope, x.reshaped({x[0], positions, x[-1]}), layer.weight.reshaped({classes, outputs, x[-1]}),
                      layer.bias.reshaped({classes, outputs}), labels)
      .reshaped({x[0], positions * outputs});
}

}  // namespace cairn
