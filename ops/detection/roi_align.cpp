#include "ops/detection/roi_align.h"

#include "ops/detection/pyramid.h"
#include "ops/detection/roi_align_kernels.h"

namespace cairn {

const Op kRoiAlign{"roi_align"};

Tensor roi_align(const Scope& scope, const Pyramid& pyramid, const Rois& rois, const RoiAlignOptions& options) {
  NodeBuilder node(scope, kRoiAlign,
                   {{"bins", options.bins}, {"legacy", options.legacy}, {"gradient_scale", options.gradient_scale}});
  declare(node, pyramid);
  declare(node, rois);
  const PyramidRead read(node, pyramid, rois.boxes, options.bins);
  node.on_bind([=](Binder& b) {
    read.bind(b, RoiReader{levels_of(pyramid), boxes_of(b, rois.boxes), b.indices(rois.images, pyramid[0][0]),
                           static_cast<int>(options.bins), options.legacy});
  });
  node.on_gradient([=](Backward& back) { read.differentiate(back, options.gradient_scale); });
  return read.result();
}

}  // namespace cairn
