#include "models/heads/keypoint.h"

#include "models/layers.h"
#include "ops/detection/keypoint_targets.h"
#include "ops/detection/roi_align.h"
#include "ops/detection/rows.h"
#include "ops/loss/partial_softmax.h"
#include "ops/nn/bilinear.h"

namespace cairn {
namespace {

constexpr Index kHeatmapSide = 56;

}  // namespace

Tensor keypoint_heatmaps(const Scope& scope, const Pyramid& features, const Rois& rois,
                         const KeypointOptions& options) {
  Tensor x = roi_align(scope / "roi_align", features, rois, {.bins = kHeatmapSide / 4});
  x = conv_stack(scope, "conv_fcn", x, options.convs, options.channels);
  x = upconv_layer(scope / "score_lowres", x, options.count);
  return upsample_bilinear(scope / "heatmaps", x);
}

Loss keypoint_loss(const Scope& scope, const Pyramid& features, const Foreground& foreground, const Tensor& keypoints,
                   const KeypointOptions& options) {
  const KeypointTargets targets =
      keypoint_targets(scope / "targets", foreground.rois.boxes, foreground.objects, keypoints, kHeatmapSide);
  const Tensor rows = select_rows(scope / "usable", targets.usable, targets.usable[0]);
  const Tensor cells = gather_rows(scope / "cells", targets.cells, rows);

  const Tensor logits = keypoint_heatmaps(scope, features, gather_rois(scope / "rois", foreground.rois, rows), options);
  const Shape by_cell{logits[0], 1, kHeatmapSide * kHeatmapSide, logits[3]};
  return {"loss_keypoint", partial_softmax_loss(scope / "loss", logits.reshaped(by_cell), cells)};
}

}  // namespace cairn
