#include "data/loader/batch.h"

#include "data/image/resize.h"

namespace cairn {

Rect TestImage::to_original(const Rect& box) const {
  const double x = original.width / double{batch.sizes[0]};
  const double y = original.height / double{batch.sizes[1]};
  return clip({box.x0 * x, box.y0 * y, box.x1 * x, box.y1 * y}, original);
}

TestImage load_test_image(const fs::path& path, const InputOptions& input, Page page) {
  return make_test_image(read_image(path, input.order, input.range, page), input);
}

TestImage make_test_image(const Image& image, const InputOptions& input) {
  const Size size = resized_size(image.size, input.test_short_side, input.max_side);
  const Size padded = padded_size(size, input.pad_to);
  Batch batch{.height = padded.height,
              .width = padded.width,
              .pixels = std::vector<std::uint8_t>(std::size_t{3} * padded.height * padded.width),
              .sizes = {static_cast<float>(size.width), static_cast<float>(size.height)}};
  resize_image(image, size, false, batch.pixels.data(), batch.width);
  return {std::move(batch), image.size};
}

std::vector<Size> test_shapes(const InputOptions& input) {
  const Size wide = padded_size({input.max_side, std::min(input.test_short_side, input.max_side)}, input.pad_to);
  return {wide, {wide.height, wide.width}};
}

}  // namespace cairn
