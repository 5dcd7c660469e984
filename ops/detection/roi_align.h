#pragma once

#include "ops/detection/types.h"

namespace cairn {

struct RoiAlignOptions {
  Index bins = 7;
  float gradient_scale = 1;  // multiplies what flows back into the pyramid
  // As in the first Detectron: no half-pixel shift, an RoI of at least one pixel, and two samples along each axis.
  bool legacy = false;
};

// RoIAlign (He et al., 2017), half-pixel aligned, with ceil(bin size) samples along each axis of a bin.
// -> [R, bins, bins, C]. An RoI reads level floor(log2(sqrt(area) / 224 + 1e-8)) + 2, or the nearest that there is.
Tensor roi_align(const Scope& scope, const Pyramid& pyramid, const Rois& rois, const RoiAlignOptions& options);

}  // namespace cairn
