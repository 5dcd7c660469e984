#include "ops/detection/roi_align.h"
#include "ops/harness/boxes.h"

namespace cairn::selftest {
namespace {

struct Tap {
  Index cell = 0;
  double weight = 0;
};

// The cells that the samples of one bin read along one axis, as in torchvision's roi_align.
std::vector<Tap> taps_of_bin(double start, double bin_size, double samples, Index cells) {
  std::vector<Tap> taps;
  for (int sample = 0; sample < samples; ++sample) {
    const double place = start + (sample + 0.5) * bin_size / samples;
    if (place < -1 || place > static_cast<double>(cells)) continue;
    const double inside = std::clamp(place, 0.0, static_cast<double>(cells - 1));
    const double beyond = inside - std::floor(inside);
    taps.push_back({static_cast<Index>(std::floor(inside)), (1 - beyond) / samples});
    taps.push_back({static_cast<Index>(std::ceil(inside)), beyond / samples});
  }
  return taps;
}

// A move away from the pyramid's original values counts `gradient_scale` times.
Array aligned(const PyramidInputs& pyramid, const Array& boxes, const Array& images, const RoiAlignOptions& options) {
  Array y({boxes.axes[0], options.bins, options.bins, pyramid.channels});
  for (Index r = 0; r < y.rows(); ++r) {
    const Corners box = box_at(boxes, r);
    const auto level =
        static_cast<int>(std::clamp(std::floor(std::log2(std::sqrt(area_of(box)) / 224 + 1e-8)) + 2, 0., 3.));
    const Input& x = *pyramid.levels[level];
    const auto taps = [&](int k, Index bin) {
      const double start = box[k] / (4 << level) - (options.legacy ? 0 : 0.5);
      const double bin_size =
          std::max((box[k + 2] - box[k]) / (4 << level), options.legacy ? 1. : 0.) / static_cast<double>(options.bins);
      return taps_of_bin(start + static_cast<double>(bin) * bin_size, bin_size,
                         options.legacy ? 2 : std::ceil(bin_size), x.length(2 - k));
    };
    for (Index bin = 0; bin < options.bins * options.bins; ++bin) {
      double* sums = &y(r, 0, bin);
      const std::vector<Tap> columns = taps(0, bin % options.bins);
      for (const Tap row : taps(1, bin / options.bins)) {
        for (const Tap column : columns) {
          const Index at = x.offset({images.integer(r), row.cell, column.cell});
          for (Index c = 0; c < pyramid.channels; ++c) {
            const double original = x.original[at + c];
            sums[c] += row.weight * column.weight * (original + options.gradient_scale * (x.values[at + c] - original));
          }
        }
      }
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
