#include "ops/detection/roi_align.h"

#include <algorithm>

#include "ops/detection/pyramid.h"
#include "ops/detection/roi_align_kernels.h"

namespace cairn {
namespace {

const Op kRoiAlign{"roi_align"};
const Op kRoiAlignGrad{"roi_align_grad"};

// A part of either node: where each RoI reads.
class RoiTaps {
 public:
  RoiTaps(NodeBuilder& node, const Pyramid& pyramid, const Rois& rois, const RoiAlignOptions& options)
      : pyramid_(pyramid), rois_(rois), legacy_(options.legacy) {
    const Index bins = options.bins;
    declare(node, rois);
    Index longest = 0;
    for (const Tensor& level : pyramid) longest = std::max({longest, level[1], level[2]});
    footprints_ = footprint_scratch(node, rois.boxes[0]);
    spans_ = node.scratch(DType::i32, {rois.boxes[0], 2, bins, 2});
    weights_ = node.scratch(DType::f32, {rois.boxes[0], 2, longest + BinTaps::kShared * bins});
  }

  FindTaps bind(Binder& b) const {
    const FindTaps found{levels_of(pyramid_),
                         boxes_of(b, rois_.boxes),
                         b.indices(rois_.images, pyramid_[0][0]),
                         BinTaps{b.data<Extent>(spans_), b.data(weights_), spans_[2], weights_[2]},
                         b.data<Footprint>(footprints_),
                         legacy_};
    b.launch(b.rows(rois_.boxes), found);
    return found;
  }

 private:
  Pyramid pyramid_;
  Rois rois_;
  bool legacy_;
  Tensor footprints_;
  Tensor spans_;
  Tensor weights_;
};

void roi_align_gradient(Backward& back, const Pyramid& pyramid, const Rois& rois, const RoiAlignOptions& options,
                        const Tensor& dy) {
  NodeBuilder node(back.scope(), kRoiAlignGrad);
  node.reals("dy", dy, dy.shape);
  const RoiTaps taps(node, pyramid, rois, options);
  const PyramidGradient gradient(node, back, pyramid);
  node.on_bind([=](Binder& b) {
    const FindTaps found = taps.bind(b);
    gradient.bind(b, BinGradients{found.taps, b.reals(dy), options.gradient_scale}, found.footprints, b.live_rows(dy));
  });
}

}  // namespace

Tensor roi_align(const Scope& scope, const Pyramid& pyramid, const Rois& rois, const RoiAlignOptions& options) {
  NodeBuilder node(scope, kRoiAlign);
  declare(node, pyramid);
  const RoiTaps taps(node, pyramid, rois, options);
  Tensor y = node.output_per_row(rois.boxes, pyramid[0].dtype, {options.bins, options.bins, pyramid[0][3]});
  node.on_bind([=](Binder& b) {
    const FindTaps found = taps.bind(b);
    b.launch(b.pixels(y), RoiAlign{levels_of(b, pyramid), found.taps, found.footprints, b.reals(y)});
  });
  node.on_gradient([=](Backward& back) { roi_align_gradient(back, pyramid, rois, options, back.of(y)); });
  return y;
}

}  // namespace cairn
