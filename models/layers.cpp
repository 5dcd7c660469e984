#include "models/layers.h"

#include <cmath>

#include "ops/nn/class_linear.h"
#include "ops/nn/conv.h"
#include "ops/nn/fold_norm.h"
#include "ops/nn/group_norm.h"
#include "ops/nn/overlap.h"

namespace cairn {
namespace {

constexpr Index kNormGroups = 32;

Init init_of(Fill fill, const Shape& shape) {
  const auto size = static_cast<float>(element_count(shape));
  if (fill == Fill::he) return {Init::Kind::normal, std::sqrt(2 * static_cast<float>(shape.back()) / size)};
  if (fill == Fill::xavier) return {Init::Kind::uniform, std::sqrt(3 * static_cast<float>(shape.front()) / size)};
  return {Init::Kind::normal, fill == Fill::small ? 0.01F : 0.001F};
}

}  // namespace

Tensor weight_parameter(const Scope& scope, const Shape& shape, Fill fill, const Shape& file_shape) {
  return scope.parameter({.name = "weight",
                          .shape = shape,
                          .init = init_of(fill, shape),
                          .file_axes = shape.size() == 4 ? std::vector{0, 3, 1, 2} : std::vector<int>{},
                          .file_shape = file_shape});
}

Tensor bias_parameter(const Scope& scope, Index channels) { return scope.parameter({"bias", {channels}}); }

Affine affine_parameters(const Scope& scope, const Shape& shape, Fill fill) {
  return {weight_parameter(scope, shape, fill), bias_parameter(scope, shape[0])};
}

Tensor conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Fill fill) {
  const Affine layer = affine_parameters(scope, {shape.channels, shape.window, shape.window, x[-1]}, fill);
  return conv(scope, x, layer.weight, layer.bias, shape.stride);
}

Tensor normed_conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Norm norm) {
  const Tensor weight = weight_parameter(scope, {shape.channels, shape.window, shape.window, x[-1]}, Fill::he);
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

Tensor upconv_layer(const Scope& scope, const Tensor& x, Index channels) {
  const Shape shape{4, 4, channels, x[3]};
  const Tensor weight = scope.parameter({.name = "weight",
                                         .shape = shape,
                                         .init = {Init::Kind::normal, std::sqrt(2 / static_cast<float>(16 * x[3]))},
                                         .file_axes = {3, 2, 0, 1}});
  const Tensor blocks = linear(scope, x, weight.reshaped({16 * channels, x[3]}), {});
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
