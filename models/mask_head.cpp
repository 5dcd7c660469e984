#include "models/mask_head.h"

#include <cmath>

#include "models/layers.h"
#include "ops/detection/roi_align.h"
#include "ops/loss/losses.h"
#include "ops/nn/conv.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/sum.h"
#include "ops/nn/upsample.h"

namespace cairn {
namespace {

// A 2x2 transposed convolution of stride 2 is a matrix product: x[R, H, W, C] -> [R, H, W, 2, 2, channels].
Tensor deconv_layer(const Scope& scope, const Tensor& x, Index channels) {
  const Tensor weight = scope.parameter({.name = "weight",
                                         .shape = {2, 2, channels, x[3]},
                                         .init = {Init::Kind::normal, std::sqrt(2 / static_cast<float>(4 * x[3]))},
                                         .file_axes = {3, 2, 0, 1}});
  const Tensor bias = repeat_rows(scope.part("biases"), bias_parameter(scope, channels), 4);
  return linear(scope, x, weight.reshaped({4 * channels, x[3]}), bias.reshaped({4 * channels}))
      .reshaped({x[0], x[1], x[2], 2, 2, channels});
}

}  // namespace

Tensor mask_logits(const Scope& scope, const Pyramid& features, const Rois& rois, const Tensor& labels,
                   const ModelOptions& options) {
  const Index channels = options.mask->channels;
  Tensor x = roi_align(scope / "roi_align", features, rois, {.bins = 14});
  for (int layer = 1; layer <= options.mask->convs; ++layer) {
    x = relu(scope, conv_layer(scope / ("mask_fcn" + std::to_string(layer)), x, {channels, 3}, Fill::he));
  }
  x = relu(scope, deconv_layer(scope / "deconv", x, channels));

  const Scope predictor = scope / "predictor";
  const Affine layer = affine_parameters(predictor, {options.classes, 1, 1, channels}, Fill::tiny);
  return unfold_pixels(scope / "logits",
                       class_layer(predictor, x, layer, 1, labels).reshaped({x[0], x[1], x[2], 2, 2}));
}

Loss mask_loss(const Scope& scope, const Pyramid& features, const Foreground& foreground, const Outlines& outlines,
               const ModelOptions& options) {
  const Tensor logits = mask_logits(scope, features, foreground.rois, foreground.labels, options);
  const Tensor targets =
      mask_targets(scope / "targets", foreground.rois.boxes, foreground.objects, outlines, logits[1]);
  return {"loss_mask", sigmoid_loss(scope / "loss", logits, targets)};
}

}  // namespace cairn
