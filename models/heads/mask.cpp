#include "models/heads/mask.h"

#include "models/layers.h"
#include "ops/detection/roi_align.h"
#include "ops/loss/losses.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/upsample.h"

namespace cairn {

Tensor mask_logits(const Scope& scope, const Pyramid& features, const Rois& rois, const Tensor& labels,
                   const ModelOptions& options) {
  const Index channels = options.mask->channels;
  Tensor x = roi_align(scope / "roi_align", features, rois, {.bins = 14});
  x = conv_stack(scope, "mask_fcn", x, options.mask->convs, channels);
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
