#pragma once

#include <array>
#include <cstdint>

#include "engine/kernel.h"
#include "ops/detection/keys.h"
#include "ops/nn/grid.h"

namespace cairn {

struct Level {
  Grid grid;
  Reals data;
};

struct Levels {
  std::array<Level, 5> levels;
  int count;

  // Indexing by a constant keeps a kernel's arguments out of a GPU's local memory.
  CAIRN_SHARED Level operator[](Index index) const {
    Level level = levels[0];
    for (int i = 1; i < 5; ++i) level = index == i ? levels[i] : level;
    return level;
  }
};

// [first, last).
struct Extent {
  std::int32_t first;
  std::int32_t last;

  CAIRN_SHARED bool empty() const { return last <= first; }
  CAIRN_SHARED Extent operator&(Extent other) const { return {larger(first, other.first), smaller(last, other.last)}; }
};

// The pixels that one row of an op reads.
struct Footprint {
  std::int32_t image;
  std::int32_t level;
  Extent y;
  Extent x;
};

// The gradient of reading footprints, which are ordered by image. Item: a tile of one level. It is the only writer of
// its pixels, and visits the rows in order, so the sum has the same bits on every run.
//
// A Source can add() one row's gradient to a part of its footprint.
template <class Source>
struct ScatterTiles {
  Source source;
  const Footprint* footprints;
  Count rows;
  std::int32_t level;
  Grid grid;
  Reals earlier;  // what the gradient starts from: null for zero, and often `gradient` itself
  float* gradient;
  Index side;  // of a tile; it changes no bit of the result

  CAIRN_SHARED Grid tiles() const { return {ceil_div(grid.height, side), ceil_div(grid.width, side), 1}; }
  CAIRN_SHARED Extent span(Index tile, Index size) const {
    return {static_cast<std::int32_t>(tile * side), static_cast<std::int32_t>(smaller(tile * side + side, size))};
  }

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Pixel tile = tiles().pixel(item);
    const Extent ys = span(tile.y, grid.height);
    const Extent xs = span(tile.x, grid.width);
    for (Index y = ys.first; y < ys.last && earlier.f32() != gradient; ++y) {
      for (Index x = xs.first; x < xs.last; ++x) {
        const Index at = grid.offset(tile.image, y, x);
        for (const Index c : packs)
          packs.store(gradient + at + c, earlier ? packs.load(earlier + (at + c)) : packs.zero());
      }
    }
    const Index count = *rows;
    for (Index row = first_not(count, [&](Index i) { return footprints[i].image < tile.image; });
         row < count && footprints[row].image == tile.image; ++row) {
      const Footprint whole = footprints[row];
      const Footprint part{whole.image, whole.level, whole.y & ys, whole.x & xs};
      if (part.level == level && !part.y.empty() && !part.x.empty())
        source.add(packs, row, whole, part, grid, gradient);
    }
  }
};

}  // namespace cairn
