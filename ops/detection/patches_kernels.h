#pragma once

#include "ops/detection/pyramid_kernels.h"

namespace cairn {

// Writes each anchor's 3x3 footprint, which may overhang its level. Item: a row.
struct LocatePatches {
  Levels levels;
  Indices rows;
  Index anchors;  // of one image
  Index per_pixel;
  Footprint* footprints;
  std::int32_t* ratios;  // optional

  CAIRN_SHARED void operator()(Index row) const {
    const Index anchor = rows[row];
    Index pixel = anchor % anchors / per_pixel;
    std::int32_t level = 0;
    for (; pixel >= levels[level].grid.height * levels[level].grid.width; ++level) {
      pixel -= levels[level].grid.height * levels[level].grid.width;
    }
    const auto y = static_cast<std::int32_t>(pixel / levels[level].grid.width);
    const auto x = static_cast<std::int32_t>(pixel % levels[level].grid.width);
    footprints[row] = {static_cast<std::int32_t>(anchor / anchors), level, {y - 1, y + 2}, {x - 1, x + 2}};
    if (ratios != nullptr) ratios[row] = static_cast<std::int32_t>(anchor % per_pixel);
  }
};
CAIRN_CUDA_KERNEL(LocatePatches);

// Item: a pixel of a patch.
struct GatherPatches {
  Levels levels;
  const Footprint* footprints;
  Reals patches;

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Footprint patch = footprints[item / 9];
    const Level level = levels[patch.level];
    const Index y = patch.y.first + item % 9 / 3;
    const Index x = patch.x.first + item % 3;
    const bool inside = y >= 0 && y < level.grid.height && x >= 0 && x < level.grid.width;
    for (const Index c : packs) {
      packs.store(patches + (item * level.grid.channels + c),
                  inside ? packs.load(level.data + (level.grid.offset(patch.image, y, x) + c)) : packs.zero());
    }
  }
};
CAIRN_CUDA_KERNEL(GatherPatches);

struct PatchGradients {
  Reals dy;

  template <int W>
  CAIRN_SHARED void add(Packs<W> packs, Index row, Footprint whole, Footprint part, Grid grid, float* gradient) const {
    for (Index y = part.y.first; y < part.y.last; ++y) {
      for (Index x = part.x.first; x < part.x.last; ++x) {
        const Reals from = dy + Grid{3, 3, grid.channels}.offset(row, y - whole.y.first, x - whole.x.first);
        float* to = gradient + grid.offset(part.image, y, x);
        for (const Index c : packs) packs.store(to + c, packs.load(to + c) + packs.load(from + c));
      }
    }
  }
};
CAIRN_CUDA_KERNEL(ScatterTiles<PatchGradients>);

}  // namespace cairn
