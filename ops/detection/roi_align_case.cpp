#include <algorithm>
#include <cmath>

#include "ops/detection/patches.h"
#include "ops/detection/roi_align.h"
#include "ops/harness/boxes.h"
#include "ops/nn/pointwise.h"

namespace cairn::selftest {
namespace {

// Of two images.
struct PyramidInputs {
  PyramidInputs(Trial& t, Index count, Index height, Index width, Index channels) : channels(channels) {
    const DType storage = t.storage();
    for (Index scale = 1; scale < 1 << count; scale *= 2) {
      levels.push_back(&t.variable({2, ceil_div(height, scale), ceil_div(width, scale), channels}, storage));
      tensors.push_back(*levels.back());
    }
  }

  Index channels;
  std::vector<const Input*> levels;
  Pyramid tensors;
};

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

const Case kGatherPatches("gather_patches", [](Trial& t) {
  constexpr Index kRatios = 3;
  constexpr Index kPixels = 5 * 6 + 3 * 3 + 2 * 2 + 1 + 1;
  const PyramidInputs pyramid(t, 5, 5, 6, t.choose("channels", {208, 24, 5}));  // for runs of every length
  Input& rows = t.indices({t.rows(70)}, 2 * kPixels * kRatios);
  std::ranges::stable_sort(rows.values, {}, [](double row) { return row >= kPixels * kRatios; });
  const Patches found = gather_patches(t.scope(), pyramid.tensors, rows, kRatios);
  // One level also has a gradient from elsewhere.
  const Input& shared = *pyramid.levels[1];
  t.expect({found.features, found.ratios, add(t.scope(), shared, shared)}, [&] {
    Arrays out{Array({rows.axes[0], 3, 3, pyramid.channels}), Array(rows.axes), shared};
    for (double& value : out[2].values) value *= 2;
    for (Index r = 0; r < rows.size(); ++r) {
      out[1][r] = static_cast<double>(rows.integer(r) % kRatios);
      const Index image = rows.integer(r) / kRatios / kPixels;
      Index pixel = rows.integer(r) / kRatios % kPixels;
      auto level = pyramid.levels.begin();
      for (; pixel >= (*level)->length(1) * (*level)->length(2); ++level)
        pixel -= (*level)->length(1) * (*level)->length(2);
      const Input& x = **level;
      for (Index tap = 0; tap < 9; ++tap) {
        const Index h = pixel / x.length(2) + tap / 3 - 1;
        const Index w = pixel % x.length(2) + tap % 3 - 1;
        if (h < 0 || h >= x.length(1) || w < 0 || w >= x.length(2)) continue;
        std::copy_n(&x(image, h, w), pyramid.channels, &out[0](r, 0, tap));
      }
    }
    return out;
  });
});

}  // namespace
}  // namespace cairn::selftest
