#pragma once

// Layers: ops together with their parameters, under Detectron2's names and with its initial values.

#include "engine/graph/graph.h"

namespace cairn {

struct Affine {
  Tensor weight;
  Tensor bias;
};

enum class Fill {
  he,      // normal, with variance 2 / fan-out
  xavier,  // uniform, with variance 1 / fan-in
  small,   // normal, with deviation 0.01
  tiny,    // normal, with deviation 0.001
};

// `shape` is [K, C] or [K, S, S, C].
Affine affine_parameters(const Scope& scope, const Shape& shape, Fill fill);

enum class Norm { frozen_bn, group };  // 32 groups, so the channels must be a multiple of 32

struct ConvStack {
  int convs;
  int channels;
};

struct ConvShape {
  Index channels;
  Index kernel_size;
  Index stride = 1;
};

Tensor conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Fill fill);
// A convolution without a bias, and a norm.
Tensor normed_conv_layer(const Scope& scope, const Tensor& x, ConvShape shape, Norm norm);
// A head's 3x3 convolutions, each with its ReLU. They are named `stem` and a number from 1.
Tensor conv_stack(const Scope& scope, const Scope::Name& stem, Tensor x, ConvStack size);
// A 2x2 transposed convolution of stride 2, as a matrix product: x[R, H, W, C] -> [R, H, W, 2, 2, channels].
Tensor deconv_layer(const Scope& scope, const Tensor& x, Index channels);
// A 4x4 transposed convolution of stride 2: x[R, H, W, C] -> f32[R, 2H, 2W, channels].
Tensor upconv_layer(const Scope& scope, const Tensor& x, Index channels);
// x[R, C] or x[R, S, S, C] -> [R, channels].
Tensor linear_layer(const Scope& scope, const Tensor& x, Index channels, Fill fill);
// Of a layer with `outputs` for each class, only those of each row's label: x[R, ..., C] -> f32[R, ... * outputs].
Tensor class_layer(const Scope& scope, const Tensor& x, const Affine& layer, Index outputs, const Tensor& labels);

}  // namespace cairn
