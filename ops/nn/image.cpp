#include "ops/nn/image.h"

#include <ranges>

#include "engine/runtime/binder.h"
#include "ops/nn/image_kernels.h"

namespace cairn {
namespace {

const Op kNormalizeImage{"normalize_image"};

NormalizeImage::Colours repeated(const std::array<float, 3>& figures) {
  NormalizeImage::Colours colours{};
  for (int first = 0; first < 3; ++first) {
    for (int lane = 0; lane < std::ssize(colours.from[0]); ++lane)
      colours.from[first][lane] = figures[(first + lane) % 3];
  }
  return colours;
}

}  // namespace

Tensor normalize_image(const Scope& scope, const Tensor& pixels, const Tensor& sizes, const PixelStatistics& statistics,
                       DType storage) {
  const auto list = std::ranges::to<std::vector<double>>();
  NodeBuilder node(scope, kNormalizeImage, {{"mean", statistics.mean | list}, {"std", statistics.std | list}});
  node.input("pixels", pixels, DType::u8, {kAny, kAny, kAny, 3});
  node.input("sizes", sizes, DType::f32, {pixels[0], 2});
  Tensor y = node.output(storage, pixels.shape);
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(y, y[1], 3 * y[2]),
             NormalizeImage{repeated(statistics.mean), repeated(statistics.std), y[1], 3 * y[2],
                            b.data<std::uint8_t>(pixels), b.finite(sizes), b.floats(y)});
  });
  return y;
}

}  // namespace cairn
