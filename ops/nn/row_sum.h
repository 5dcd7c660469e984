#pragma once

#include "engine/runtime/binder.h"
#include "ops/nn/sum_kernels.h"

namespace cairn {

// A part of a node: it sums a term (see SumBlocks) over [segments, rows, channels] into f32[segments, sums, channels].
class RowSum {
 public:
  RowSum(NodeBuilder& node, Index segments, Index rows, Index channels, Index sums = 1)
      : channels_(channels),
        blocks_(node.scratch(DType::f32, {segments, ceil_div(rows, kSumBlock), sums * channels})) {}

  template <class Term>
  void bind(Binder& b, const Term& term, float* result) const {
    const Index blocks = blocks_[1];
    b.launch(b.rows(blocks_, blocks, channels_),
             SumBlocks<Term>{term, blocks == 1 ? result : b.data(blocks_), blocks, channels_});
    if (blocks > 1) b.launch(b.rows(blocks_, 1, blocks_[2]), AddBlocks{b.data(blocks_), result, blocks, blocks_[2]});
  }

 private:
  Index channels_;
  Tensor blocks_;
};

}  // namespace cairn
