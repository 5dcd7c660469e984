#include "models/heads/keypoint.h"

#include "ops/detection/keypoint_targets.h"
#include "ops/detection/roi_align.h"
#include "ops/detection/rows.h"
#include "ops/loss/partial_softmax.h"
#include "ops/nn/bilinear.h"

namespace cairn {

Tensor keypoint_heatmaps(const HeadInputs& in, ConvStack size, Index count) {
  const Scope scope = in.scope / "keypoint_head";
  Tensor x = roi_align(scope / "roi_align", in.features, in.rois, {.bins = kHeatmapSide / 4});
  x = conv_stack(scope, "conv_fcn", x, size);
  x = upconv_layer(scope / "score_lowres", x, count);
  return upsample_bilinear(scope / "heatmaps", x);
}

Loss keypoint_loss(HeadInputs in, ConvStack size, const Tensor& keypoints) {
  const Scope scope = in.scope / "keypoint_head";
  const KeypointTargets targets =
      keypoint_targets(scope / "targets", in.rois.boxes, in.objects, keypoints, kHeatmapSide);
  const Tensor rows = select_rows(scope / "usable", targets.usable, targets.usable[0]);
  const Tensor cells = gather_rows(scope / "cells", targets.cells, rows);
  in.rois = gather_rois(scope / "rois", in.rois, rows);

  const Tensor logits = keypoint_heatmaps(in, size, keypoints[1]);
  const Shape by_cell{logits[0], 1, kHeatmapSide * kHeatmapSide, logits[3]};
  return {"loss_keypoint", partial_softmax_loss(scope / "loss", logits.reshaped(by_cell), cells)};
}

}  // namespace cairn
