#pragma once

// Bilinear sampling separates by axis: the weight of a pixel in a bin is the product of a row's and a column's.

#include <cmath>

#include "ops/detection/box.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// For each RoI, axis (y, x) and bin: the pixels that its samples touch, and their weights.
struct BinTaps {
  // Neighbouring bins share at most this many pixels, so all the bins of an axis fit in one row of weights.
  static constexpr Index kShared = 3;
  Extent* spans;  // [R, 2, bins]
  float* rows;    // [R, 2, row_size]
  Index bins;
  Index row_size;

  CAIRN_SHARED Extent& span(Index roi, int axis, Index bin) const { return spans[(roi * 2 + axis) * bins + bin]; }
  // By pixel.
  CAIRN_SHARED float* weights(Index roi, int axis, Index bin) const {
    return rows + (roi * 2 + axis) * row_size + kShared * bin;
  }
};

// Item: an RoI.
struct FindTaps {
  Levels levels;
  Boxes boxes;
  Indices images;
  BinTaps taps;
  Footprint* footprints;
  bool legacy;

  CAIRN_SHARED void operator()(Index roi) const {
    const Box box = boxes[roi];
    const float wanted = std::floor(4 + std::log2(std::sqrt(box.area()) / 224 + 1e-8F)) - 2;
    const std::int32_t level = smaller(larger(static_cast<int>(wanted), 0), levels.count - 1);
    const float scale = 1 / static_cast<float>(4 << level);
    const float shift = legacy ? 0 : 0.5F;
    const Grid grid = levels[level].grid;
    footprints[roi] = {static_cast<std::int32_t>(images[roi]), level,
                       fill(roi, 0, box.y0 * scale - shift, box.y1 * scale - shift, static_cast<int>(grid.height)),
                       fill(roi, 1, box.x0 * scale - shift, box.x1 * scale - shift, static_cast<int>(grid.width))};
  }

  // Returns the span of all the bins.
  CAIRN_SHARED Extent fill(Index roi, int axis, float start, float end, int size) const {
    const float bin_size = (legacy ? larger(end - start, 1.F) : end - start) / static_cast<float>(taps.bins);
    const float samples = legacy ? 2 : std::ceil(bin_size);
    Extent all{size, 0};
    for (Index bin = 0; bin < taps.bins; ++bin) {
      float* weights = taps.weights(roi, axis, bin);
      Extent span{0, 0};
      for (int sample = 0; sample < static_cast<int>(samples); ++sample) {
        const float at =
            start + static_cast<float>(bin) * bin_size + (static_cast<float>(sample) + 0.5F) * bin_size / samples;
        if (at < -1 || at > static_cast<float>(size)) continue;
        const float inside = smaller(larger(at, 0.F), static_cast<float>(size - 1));
        const int low = static_cast<int>(inside);
        const int high = smaller(low + 1, size - 1);
        if (span.empty()) span = {low, low};
        while (span.last <= high) weights[span.last++] = 0;
        const float fraction = inside - static_cast<float>(low);
        weights[low] += (1 - fraction) / samples;
        weights[high] += fraction / samples;
      }
      taps.span(roi, axis, bin) = span;
      if (!span.empty()) all = {smaller(all.first, span.first), larger(all.last, span.last)};
    }
    return all;
  }
};
CAIRN_CUDA_KERNEL(FindTaps);

// Item: a bin.
struct RoiAlign {
  Levels levels;
  BinTaps taps;
  const Footprint* footprints;
  Reals pooled;

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Pixel bin = Grid{taps.bins, taps.bins, 1}.pixel(item);
    const Index roi = bin.image;
    const Level level = levels[footprints[roi].level];
    const Index channels = level.grid.channels;
    const Extent ys = taps.span(roi, 0, bin.y);
    const Extent xs = taps.span(roi, 1, bin.x);
    const float* y_weights = taps.weights(roi, 0, bin.y);
    const float* x_weights = taps.weights(roi, 1, bin.x);
    const Reals image = level.data + level.grid.offset(footprints[roi].image, 0, 0);
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (Index y = ys.first; y < ys.last; ++y) {
        const Reals row = image + (y * level.grid.width * channels + c);
        auto row_sum = packs.zero();
        for (Index x = xs.first; x < xs.last; ++x) row_sum += packs.load(row + x * channels) * x_weights[x];
        sum += row_sum * y_weights[y];
      }
      packs.store(pooled + (item * channels + c), sum);
    }
  }
};
CAIRN_CUDA_KERNEL(RoiAlign);

struct BinGradients {
  BinTaps taps;
  Reals dy;
  float scale;

  template <int W>
  CAIRN_SHARED void add(Packs<W> packs, Index roi, Footprint, Footprint part, Grid grid, float* gradient) const {
    for (Index bin_y = 0; bin_y < taps.bins; ++bin_y) {
      const Extent ys = taps.span(roi, 0, bin_y) & part.y;
      for (Index bin_x = 0; bin_x < taps.bins && !ys.empty(); ++bin_x) {
        const Extent xs = taps.span(roi, 1, bin_x) & part.x;
        const Reals from = dy + Grid{taps.bins, taps.bins, grid.channels}.offset(roi, bin_y, bin_x);
        for (Index y = ys.first; y < ys.last && !xs.empty(); ++y) {
          for (Index x = xs.first; x < xs.last; ++x) {
            const float weight = taps.weights(roi, 0, bin_y)[y] * taps.weights(roi, 1, bin_x)[x] * scale;
            float* to = gradient + grid.offset(part.image, y, x);
            for (const Index c : packs) packs.store(to + c, packs.load(to + c) + packs.load(from + c) * weight);
          }
        }
      }
    }
  }
};
CAIRN_CUDA_KERNEL(ScatterTiles<BinGradients>);

}  // namespace cairn
