#include "ops/detection/roi_align.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

// Each bin's weights for the pixels along one axis, as in torchvision's roi_align. `low` and `side` are in pixels.
Eigen::MatrixXd bin_weights(double low, double side, Index pixels, const RoiAlignOptions& options) {
  const double bin_size = std::max(side, options.legacy ? 1. : 0.) / static_cast<double>(options.bins);
  const int samples = options.legacy ? 2 : static_cast<int>(std::ceil(bin_size));
  Eigen::MatrixXd weights = Eigen::MatrixXd::Zero(options.bins, pixels);
  for (int i = 0; i < options.bins * samples; ++i) {
    const double place = low - (options.legacy ? 0 : 0.5) + (i + 0.5) * bin_size / samples;
    if (place >= -1 && place <= static_cast<double>(pixels)) weights.row(i / samples) += tent(place, pixels) / samples;
  }
  return weights;
}

// A move away from the pyramid's original values counts `gradient_scale` times.
Array aligned(const PyramidInputs& pyramid, const Array& boxes, const Array& images, const RoiAlignOptions& options) {
  Array y({boxes.axes[0], options.bins, options.bins, pyramid.channels});
  for (Index r = 0; r < y.rows(); ++r) {
    const double size = std::sqrt(area_of(box_at(boxes, r)));
    const auto level = static_cast<int>(std::clamp(std::floor(std::log2(size / 224 + 1e-8)) + 2, 0., 3.));
    const Input& x = *pyramid.levels[level];
    const Corners box = box_at(boxes, r) / (4 << level);
    const auto image_of = [&](const std::vector<double>& values) {
      return Table::Map(&values.at(x.offset({images.integer(r)})), x.length(1), x.length(2) * x.length(3));
    };
    const Table image = image_of(x.original) + options.gradient_scale * (image_of(x.values) - image_of(x.original));
    const Table lines = bin_weights(box[1], box[3] - box[1], x.length(1), options).lazyProduct(image.matrix());
    const Eigen::MatrixXd columns = bin_weights(box[0], box[2] - box[0], x.length(2), options);
    for (Index line = 0; line < options.bins; ++line) {
      Table::Map(&y(r, line), options.bins, x.length(3)) =
          columns.lazyProduct(Table::Map(&lines(line, 0), x.length(2), x.length(3)).matrix());
    }
  }
  return y;
}

// Two heads read one pyramid, so the second's gradient adds to the first's.
const Case kRoiAlign("roi_align", [](Trial& t) {
  const PyramidInputs pyramid(t, 4, 11, 18, t.channels());
  const Axis rows = t.rows(12);
  Input& boxes = grid_boxes(t, {rows, 4});
  for (double& coordinate : boxes.values) coordinate += t.uniform(-3, 3);
  const std::vector<Corners> special{
      {-28, -42, 84, 70},        // just large enough for the second level
      {-100, -97, 141, 152},     // the third
      {-900, -20, 1001, 503},    // beyond the last
      {200, 10, 260, 40},        // outside the image
      {20, 9, 20, 31},           // empty
      {30.2, 20.1, 30.9, 21.3},  // within one cell
  };
  for (Index r = 0; 2 * r < rows.live; ++r) set_box(boxes, 2 * r, special[r]);
  Input& images = roi_images(t, rows, 2);
  const RoiAlignOptions first{7, 0.25F};
  const RoiAlignOptions second{2, 1, t.either("legacy")};
  t.expect({roi_align(t.scope(), pyramid.tensors, {boxes, images}, first),
            roi_align(t.scope(), pyramid.tensors, {boxes, images}, second)},
           [&] { return Arrays{aligned(pyramid, boxes, images, first), aligned(pyramid, boxes, images, second)}; });
});

}  // namespace
}  // namespace cairn::selftest
