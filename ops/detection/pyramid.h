#pragma once

// What the ops that read from a pyramid share.

#include "engine/autodiff.h"
#include "engine/binder.h"
#include "ops/detection/pyramid_kernels.h"
#include "ops/detection/types.h"

namespace cairn {

inline Grid grid_of(const Tensor& level) { return {level[1], level[2], level[3]}; }

// The shapes alone.
inline Levels levels_of(const Pyramid& pyramid) {
  Levels levels{.count = static_cast<int>(pyramid.size())};
  for (int i = 0; i < levels.count; ++i) levels.levels.at(i).grid = grid_of(pyramid[i]);
  return levels;
}

inline Levels levels_of(const Binder& b, const Pyramid& pyramid) {
  Levels levels = levels_of(pyramid);
  for (int i = 0; i < levels.count; ++i) levels.levels.at(i).data = b.reals(pyramid[i]);
  return levels;
}

inline Tensor footprint_scratch(NodeBuilder& node, Index rows) {
  return node.scratch(DType::i32, {rows, sizeof(Footprint) / sizeof(std::int32_t)});
}

// A part of a gradient node. It adds to the pyramid's gradient so far, in place and in fp32, so that all the heads and
// stages together clear it once and touch only their own footprints.
class PyramidGradient {
 public:
  PyramidGradient(NodeBuilder& node, Backward& back, const Pyramid& pyramid) {
    for (const Tensor& level : pyramid) {
      const Tensor& earlier = earlier_.emplace_back(back.of(level));
      node.reals("earlier", earlier, level.shape);
      const bool reusable = earlier && earlier.dtype == DType::f32;
      back.replace(level,
                   levels_.emplace_back(reusable ? node.output_over(earlier) : node.output(DType::f32, level.shape)));
    }
  }

  template <class Source>
  void bind(Binder& b, const Source& source, const Footprint* footprints, const Count& rows) const {
    // Every tile looks through all the rows, but a GPU needs far more work items than large tiles would give.
    const Index side = b.is_like_gpu() ? 2 : 8;
    for (std::int32_t i = 0; i < std::ssize(levels_); ++i) {
      const ScatterTiles<Source> scatter{
          source, footprints, rows, i, grid_of(levels_[i]), b.reals(earlier_[i]), b.data(levels_[i]), side};
      b.launch(b.rows(levels_[i], scatter.tiles().height * scatter.tiles().width, scatter.grid.channels), scatter);
    }
  }

 private:
  Pyramid earlier_;
  Pyramid levels_;
};

}  // namespace cairn
