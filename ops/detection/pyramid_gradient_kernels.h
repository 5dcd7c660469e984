#pragma once

// The gradient of reading a pyramid is a gather. Each pixel adds up the bins that read it, in a fixed order, so the sum
// has the same bits on every run.

#include "engine/runtime/epilogue_kernels.h"
#include "ops/detection/keys.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// BinTaps turned round: from pixels to the rows and bins that read them. A line is a y or an x of one level, and lines
// are numbered through the levels. The rows that read a pixel are those in the sets of both its lines.
struct Readers {
  static constexpr int kWordBits = 64;
  std::array<int, kMostLevels + 1> first_lines;  // by level
  int lines;
  int longest;  // of any level's sides
  int words;
  Extent* bins;          // [R, 2, longest]: by pixel, within the row's reach
  Extent* reaches;       // [2, words * kWordBits]: each row's lines
  std::uint64_t* sets;   // [2, lines, words]: a bit for each row
  std::int32_t* starts;  // [N + 1]: each image's first row

  CAIRN_SHARED Extent* bins_of(Index row, int axis) const { return bins + (row * 2 + axis) * longest; }
  CAIRN_SHARED Extent* reaches_along(Index axis) const { return reaches + axis * words * kWordBits; }
  CAIRN_SHARED const std::uint64_t* set(int axis, int level, int pixel) const {
    return sets + Index{axis * lines + first_lines[level] + pixel} * words;
  }
};

// Item: an axis of a row.
struct InvertTaps {
  BinTaps taps;
  Readers readers;

  CAIRN_SHARED void operator()(Index item) const {
    const Index row = item / 2;
    const auto axis = static_cast<int>(item % 2);
    Extent* bins = readers.bins_of(row, axis);
    Extent reach{0, 0};
    for (int bin = 0; bin < taps.bins; ++bin) {
      const Extent span = taps.span(row, axis, bin);
      if (span.empty()) continue;
      if (reach.empty()) reach = {span.first, span.first};
      while (reach.last < span.last) bins[reach.last++] = {bin, bin};
      for (int pixel = span.first; pixel < span.last; ++pixel) bins[pixel].last = bin + 1;
    }
    const int first_line = readers.first_lines[taps.places[row].level];
    readers.reaches_along(axis)[row] = {first_line + reach.first, first_line + reach.last};
  }
};
CAIRN_CUDA_KERNEL(InvertTaps);

// Item: a word of the sets, or after those an image's start. Rows are ordered by image.
struct FindReaders {
  const Place* places;
  Count rows;
  Readers readers;

  CAIRN_SHARED Index set_words() const { return Index{2} * readers.lines * readers.words; }

  CAIRN_SHARED void operator()(Index item) const {
    if (const Index image = item - set_words(); image >= 0) {
      readers.starts[image] = static_cast<int>(first_not(*rows, [&](Index row) { return places[row].image < image; }));
      return;
    }
    // Neighbouring items read the same rows.
    const Pixel at = Grid{2, readers.lines, 1}.pixel(item);
    const Index word = at.image;
    const auto line = static_cast<int>(at.x);
    const Extent* reaches = readers.reaches_along(at.y) + word * Readers::kWordBits;
    std::uint64_t set = 0;
    for (Index bit = 0, end = smaller<Index>(*rows - word * Readers::kWordBits, Readers::kWordBits); bit < end; ++bit) {
      const Extent reach = reaches[bit];
      set |= static_cast<std::uint64_t>(line >= reach.first && line < reach.last) << bit;
    }
    readers.sets[(at.y * readers.lines + line) * readers.words + word] = set;
  }
};
CAIRN_CUDA_KERNEL(FindReaders);

// One op's share of the gradient.
struct BinGradients {
  BinTaps taps;
  Readers readers;
  int levels;  // that the op reads
  Floats dy;   // [R, bins, bins, C]
  float scale;

  // Calls visit(the number of a bin in dy, its weight) for each bin that read the pixel.
  template <class Visit>
  CAIRN_SHARED void for_each_bin(Index image, LevelPixel at, Visit visit) const {
    if (at.level >= levels) return;
    const std::uint64_t* y_set = readers.set(0, at.level, at.y);
    const std::uint64_t* x_set = readers.set(1, at.level, at.x);
    const int start = readers.starts[image];
    const int end = readers.starts[image + 1];
    CAIRN_ROLLED
    for (int word = start / Readers::kWordBits; word * Readers::kWordBits < end; ++word) {
      for (std::uint64_t set = y_set[word] & x_set[word]; set != 0; set &= set - 1) {
        const int row = word * Readers::kWordBits + lowest_bit(set);
        if (row < start || row >= end) continue;
        const Extent ys = readers.bins_of(row, 0)[at.y];
        const Extent xs = readers.bins_of(row, 1)[at.x];
        const float* y_weights = taps.weights(row, 0, 0) + at.y;
        const float* x_weights = taps.weights(row, 1, 0) + at.x;
        CAIRN_ROLLED
        for (int i = ys.first; i < ys.last; ++i) {
          const float y_weight = y_weights[BinTaps::kShared * i] * scale;
          const Index first = (Index{row} * taps.bins + i) * taps.bins;
          CAIRN_ROLLED
          for (int j = xs.first; j < xs.last; ++j) visit(first + j, y_weight * x_weights[BinTaps::kShared * j]);
        }
      }
    }
  }
};

// Item: a pixel of any level.
struct SumBinGradients {
  static constexpr int kRegisters = 80;
  static constexpr int kMostShares = 8;
  std::array<BinGradients, kMostShares> shares;
  int count;
  std::array<Floats, kMostLevels> earlier;  // each level's gradient from elsewhere; optional
  Levels gradient;
  Index pixels;  // of one image

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    // The coarse levels come first, as their pixels take longest.
    const Index image = item / pixels;
    const Index finest = gradient[0].pixels();
    const Index pixel = item - image * pixels + finest;
    const LevelPixel at = gradient.find(pixel < pixels ? pixel : pixel - pixels);
    const LevelMap& level = gradient[at.level];
    const Index channels = level.grid.channels;

    constexpr int kWidth = Packs::kWidth;
    packs.in_runs([&](Index c, auto sums) {
      constexpr int kPacks = std::tuple_size_v<decltype(sums)>;
      CAIRN_ROLLED
      for (int index = 0; index < count; ++index) {
        const Floats dy = shares[index].dy + c;
        shares[index].for_each_bin(image, at, [&](Index bin, float weight) {
          const Floats from = dy + bin * channels;
          for (int i = 0; i < kPacks; ++i) sums[i] = multiply_add(packs.read(from + i * kWidth), weight, sums[i]);
        });
      }
      const BoundEpilogue epilogue{.addend = earlier[at.level]};
      const Index offset = level.grid.offset(image, at.y, at.x) + c;
      for (int i = 0; i < kPacks; ++i) epilogue.store(packs, level.data, offset + i * kWidth, sums[i]);
    });
  }
};
CAIRN_CUDA_KERNEL(SumBinGradients);

}  // namespace cairn
