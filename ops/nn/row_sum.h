#pragma once

#include "engine/binder.h"
#include "ops/nn/sum_kernels.h"

namespace cairn {

// A part of a node: it sums a term (see SumBlocks) over [segments, rows, channels] into f32[segments, sums, channels].
class RowSum {
 public:
  RowSum(NodeBuilder& node, Index segments, Index rows, Index channels, Index sums = 1)
      : segments_(segments),
        blocks_(ceil_div(rows, kSumBlock)),
        channels_(channels),
        levels_{node.scratch(DType::f32, {segments, blocks_, sums * channels}),
                node.scratch(DType::f32, {segments, ceil_div(blocks_, kSumBlock), sums * channels})} {}

  template <class Term>
  void bind(Binder& b, const Term& term, float* result) const {
    const auto target = [&](int level, Index blocks) { return blocks == 1 ? result : b.data(levels_[level % 2]); };
    b.launch(Binder::items(segments_ * blocks_, channels_),
             SumBlocks<Term>{term, target(0, blocks_), blocks_, channels_});

    const Index width = Term::kSums * channels_;
    int level = 0;
    for (Index rows = blocks_; rows > 1; rows = ceil_div(rows, kSumBlock), ++level) {
      const Index blocks = ceil_div(rows, kSumBlock);
      b.launch(
          Binder::items(segments_ * blocks, width),
          SumBlocks<PlainTerm>{{b.reals(levels_[level % 2]), rows, width}, target(level + 1, blocks), blocks, width});
    }
  }

 private:
  Index segments_;
  Index blocks_;
  Index channels_;
  Tensor levels_[2];
};

}  // namespace cairn
