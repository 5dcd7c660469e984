#pragma once

// An op that reads a pyramid gives each row a square of bins, and each bin is a weighted sum of one level's pixels. The
// weights separate by axis: that of a pixel is the product of a row's and a column's. Axis 0 is y, and 1 is x.

#include <array>
#include <cstdint>

#include "engine/runtime/kernel.h"
#include "ops/nn/grid.h"

namespace cairn {

constexpr int kMostLevels = 5;

struct LevelMap {
  Grid grid;
  Floats data;

  CAIRN_SHARED Index pixels() const { return grid.height * grid.width; }
};

struct LevelPixel {
  int level;
  int y;
  int x;
};

struct Levels {
  std::array<LevelMap, kMostLevels> levels;
  int count;

  CAIRN_SHARED const LevelMap& operator[](Index index) const { return levels[index]; }

  // Of one image, in the levels before `end`.
  CAIRN_SHARED Index pixels(Index end) const {
    Index sum = 0;
    for (int level = 0; level < end; ++level) sum += levels[level].pixels();
    return sum;
  }
  // One image's pixels are numbered by level, row and column.
  CAIRN_SHARED LevelPixel find(Index pixel) const {
    int level = 0;
    while (pixel >= levels[level].pixels()) pixel -= levels[level++].pixels();
    const Index y = pixel / levels[level].grid.width;
    return {level, static_cast<int>(y), static_cast<int>(pixel - y * levels[level].grid.width)};
  }
};

// [first, last).
struct alignas(8) Extent {
  std::int32_t first;
  std::int32_t last;

  CAIRN_SHARED bool empty() const { return last <= first; }
};

// The map that a row reads.
struct alignas(8) Place {
  std::int32_t image;
  std::int32_t level;
};

// For each row, axis and bin: the pixels that it reads, and their weights. Neither end of a span falls from bin to bin.
struct BinTaps {
  // Neighbouring bins share at most this many pixels, so all the bins of an axis fit in one row of weights.
  static constexpr int kShared = 3;
  Place* places;  // [R]
  Extent* spans;  // [R, 2, bins]
  float* rows;    // [R, 2, row_size]
  int bins;
  int row_size;

  CAIRN_SHARED Extent& span(Index row, int axis, int bin) const { return spans[(row * 2 + axis) * bins + bin]; }
  // By pixel.
  CAIRN_SHARED float* weights(Index row, int axis, int bin) const {
    return rows + (row * 2 + axis) * row_size + kShared * bin;
  }
};

// Item: a bin of one axis of a row.
//
// A Reader gives a row's place(), and can fill() the weights of such a bin, whose span it returns.
template <class Reader>
struct FindTaps {
  Reader reader;
  BinTaps taps;

  CAIRN_SHARED void operator()(Index item) const {
    const Pixel at = Grid{2, taps.bins, 1}.pixel(item);
    const Index row = at.image;
    const auto axis = static_cast<int>(at.y);
    const auto bin = static_cast<int>(at.x);
    const Place place = reader.place(row);
    if (axis == 0 && bin == 0) taps.places[row] = place;
    taps.span(row, axis, bin) = reader.fill(row, place, axis, bin, taps.weights(row, axis, bin));
  }
};

// Item: a bin.
struct ReadBins {
  static constexpr int kRegisters = 80;
  Levels levels;
  BinTaps taps;
  Floats y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel bin = Grid{taps.bins, taps.bins, 1}.pixel(item);
    const Index row = bin.image;
    const Place place = taps.places[row];
    const LevelMap level = levels[place.level];
    const Index channels = level.grid.channels;
    const Extent ys = taps.span(row, 0, static_cast<int>(bin.y));
    const Extent xs = taps.span(row, 1, static_cast<int>(bin.x));
    const float* y_weights = taps.weights(row, 0, static_cast<int>(bin.y));
    const float* x_weights = taps.weights(row, 1, static_cast<int>(bin.x));
    constexpr int kWidth = Packs::kWidth;
    packs.in_runs([&](Index c, auto sums) {
      constexpr int kPacks = std::tuple_size_v<decltype(sums)>;
      CAIRN_ROLLED
      for (int i = ys.first; i < ys.last; ++i) {
        const Floats line = level.data + (level.grid.offset(place.image, i, 0) + c);
        for (int j = xs.first; j < xs.last; ++j) {
          const float weight = y_weights[i] * x_weights[j];
          const Floats from = line + j * channels;
          for (int k = 0; k < kPacks; ++k) sums[k] = multiply_add(packs.read(from + k * kWidth), weight, sums[k]);
        }
      }
      for (int k = 0; k < kPacks; ++k) packs.store(y + (item * channels + c + k * kWidth), sums[k]);
    });
  }
};
CAIRN_CUDA_KERNEL(ReadBins);

}  // namespace cairn
