#include "models/heads/mask.h"

#include "ops/detection/roi_align.h"
#include "ops/loss/losses.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/upsample.h"

namespace cairn {

Tensor mask_logits(const HeadInputs& in, ConvStack size) {
  const Scope scope = in.scope / "mask_head";
  Tensor x = roi_align(scope / "roi_align", in.features, in.rois, {.bins = kMaskSide / 2});
  x = conv_stack(scope, "mask_fcn", x, size);
  x = relu(scope, deconv_layer(scope / "deconv", x, size.channels));

  const Scope predictor = scope / "predictor";
  const Affine layer = affine_parameters(predictor, {in.classes, 1, 1, size.channels}, Fill::tiny);
  return unfold_pixels(scope / "logits",
                       class_layer(predictor, x, layer, 1, in.labels).reshaped({x[0], x[1], x[2], 2, 2}));
}

Loss mask_loss(const HeadInputs& in, ConvStack size, const Outlines& outlines) {
  const Scope scope = in.scope / "mask_head";
  const Tensor logits = mask_logits(in, size);
  const Tensor targets = mask_targets(scope / "targets", in.rois.boxes, in.objects, outlines, kMaskSide);
  return {"loss_mask", sigmoid_loss(scope / "loss", logits, targets)};
}

}  // namespace cairn
