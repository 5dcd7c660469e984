#include "ops/detection/patches.h"

#include "ops/detection/patches_kernels.h"
#include "ops/detection/pyramid.h"

namespace cairn {

const Op kGatherPatches{"gather_patches"};

Patches gather_patches(const Scope& scope, const Pyramid& pyramid, const Tensor& rows, Index anchors_per_pixel) {
  NodeBuilder node(scope, kGatherPatches, {{"kernel_size", 3}, {"anchors_per_pixel", anchors_per_pixel}});
  declare(node, pyramid);
  node.input("rows", rows, DType::i32, {kAny});
  const PyramidRead read(node, pyramid, rows, 3);
  const Tensor ratios = node.output_per_row(rows, DType::i32);
  node.on_bind([=](Binder& b) {
    const Levels levels = levels_of(pyramid);
    const Index pixels = levels.pixels(levels.count);
    read.bind(b, PatchReader{levels, b.indices(rows, pyramid[0][0] * pixels * anchors_per_pixel), pixels,
                             anchors_per_pixel, b.ints(ratios)});
  });
  node.on_gradient([=](Backward& back) { read.differentiate(back); });
  return {read.result(), ratios};
}

}  // namespace cairn
