#include "ops/detection/patches.h"

#include "ops/detection/patches_kernels.h"
#include "ops/detection/pyramid.h"

namespace cairn {
namespace {

const Op kGatherPatches{"gather_patches"};
const Op kScatterPatches{"scatter_patches"};

void locate_patches(Binder& b, const Pyramid& pyramid, const Tensor& rows, Index per_pixel, const Tensor& footprints,
                    const Tensor& ratios = {}) {
  Index anchors = 0;
  for (const Tensor& level : pyramid) anchors += level[1] * level[2] * per_pixel;
  b.launch(b.rows(rows), LocatePatches{levels_of(pyramid), b.indices(rows, pyramid[0][0] * anchors), anchors, per_pixel,
                                       b.data<Footprint>(footprints), b.ints(ratios)});
}

void scatter_patches(Backward& back, const Pyramid& pyramid, const Tensor& rows, Index per_pixel, const Tensor& dy) {
  NodeBuilder node(back.scope(), kScatterPatches);
  node.reals("dy", dy, dy.shape);
  node.input("rows", rows, DType::i32);
  const PyramidGradient gradient(node, back, pyramid);
  const Tensor footprints = footprint_scratch(node, rows[0]);
  node.on_bind([=](Binder& b) {
    locate_patches(b, pyramid, rows, per_pixel, footprints);
    gradient.bind(b, PatchGradients{b.reals(dy)}, b.data<Footprint>(footprints), b.live_rows(rows));
  });
}

}  // namespace

Patches gather_patches(const Scope& scope, const Pyramid& pyramid, const Tensor& rows, Index anchors_per_pixel) {
  NodeBuilder node(scope, kGatherPatches);
  declare(node, pyramid);
  node.input("rows", rows, DType::i32, {kAny});
  Patches patches{node.output_per_row(rows, pyramid[0].dtype, {3, 3, pyramid[0][3]}),
                  node.output_per_row(rows, DType::i32)};
  const Tensor footprints = footprint_scratch(node, rows[0]);
  node.on_bind([=](Binder& b) {
    locate_patches(b, pyramid, rows, anchors_per_pixel, footprints, patches.ratios);
    b.launch(b.pixels(patches.features),
             GatherPatches{levels_of(b, pyramid), b.data<Footprint>(footprints), b.reals(patches.features)});
  });
  node.on_gradient(
      [=](Backward& back) { scatter_patches(back, pyramid, rows, anchors_per_pixel, back.of(patches.features)); });
  return patches;
}

}  // namespace cairn
