#include "ops/nn/image.h"

#include "engine/binder.h"
#include "ops/nn/image_kernels.h"

namespace cairn {
namespace {

const Op kNormalizeImage{"normalize_image"};

}  // namespace

Tensor normalize_image(const Scope& scope, const Tensor& pixels, const Tensor& sizes, const PixelStatistics& statistics,
                       DType storage) {
  NodeBuilder node(scope, kNormalizeImage);
  node.input("pixels", pixels, DType::u8, {kAny, kAny, kAny, 3});
  node.input("sizes", sizes, DType::f32, {pixels[0], 2});
  Tensor y = node.output(storage, pixels.shape);
  node.on_bind([=](Binder& b) {
    const Grid grid{y[1], y[2], 3};
    b.launch(b.rows(y, grid.height * ceil_div(grid.width, NormalizeImage::kRun)),
             NormalizeImage{grid, statistics.mean, statistics.std, b.data<std::uint8_t>(pixels), b.finite(sizes),
                            b.reals(y)});
  });
  return y;
}

}  // namespace cairn
