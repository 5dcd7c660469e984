#pragma once

// A Loss returns one of its terms, and writes that term's derivative. Both are multiplied by `scale`.

#include <cmath>

#include "ops/nn/softmax_kernels.h"

namespace cairn {

// 1 / divisor: a fixed one, or `per_row` for each live row.
struct LossScale {
  float fixed;
  Count rows;
  Index per_row;

  CAIRN_SHARED float operator*() const { return 1 / (fixed > 0 ? fixed : static_cast<float>(*rows * per_row)); }
};

constexpr Index kLossBlock = 256;

// Item: a block of terms.
template <class Loss>
struct SumLossTerms {
  using Team = TeamOf<kLossBlock>;
  Loss loss;
  Work terms;
  LossScale scale;
  float* derivative;
  float* sums;

  CAIRN_TEAM void operator()(Index block, Team team) const {
    const Index first = block * kLossBlock;
    const float factor = *scale;
    const float sum = team.sum(smaller(terms.items() - first, Index{kLossBlock}),
                               [&](int i) { return loss(first + i, factor, derivative); });
    team.once([&] { sums[block] = sum; });
  }
};

// Adds up the blocks. One item.
struct FinishLoss {
  using Team = TeamOf<256>;
  const float* sums;
  Index blocks;
  Guard guard;
  float* loss;

  CAIRN_TEAM void operator()(Index, Team team) const {
    const float total = team.sum(blocks, [&](int block) { return sums[block]; });
    team.once([&] { guard.finite(*loss = total, 0); });
  }
};
CAIRN_CUDA_KERNEL(FinishLoss);

// A term is a row.
struct SoftmaxLoss {
  const float* logits;
  Indices labels;

  CAIRN_SHARED float operator()(Index row, float scale, float* derivative) const {
    const Index first = row * labels.limit;
    const float term = softmax_row(logits + first, labels.limit, scale, derivative + first, labels[row]);
    derivative[first + labels[row]] -= scale;
    return term * scale;
  }
};
CAIRN_CUDA_KERNEL(SumLossTerms<SoftmaxLoss>);

struct SigmoidLoss {
  const float* logits;
  Indices targets;

  CAIRN_SHARED float operator()(Index at, float scale, float* derivative) const {
    const float x = logits[at];
    const auto target = static_cast<float>(targets[at]);
    const float tail = std::exp(-std::abs(x));
    derivative[at] = ((x >= 0 ? 1 : tail) / (1 + tail) - target) * scale;
    return (larger(x, 0.F) - x * target + std::log1p(tail)) * scale;
  }
};
CAIRN_CUDA_KERNEL(SumLossTerms<SigmoidLoss>);

struct L1Loss {
  const float* prediction;
  const float* target;
  Indices rows;
  Index row_size;
  float beta;

  CAIRN_SHARED float operator()(Index at, float scale, float* derivative) const {
    const float error = rows[at / row_size] == 1 ? prediction[at] - target[at] : 0;
    const bool near = std::abs(error) < beta;
    derivative[at] = near ? error / beta * scale : error == 0 ? 0 : std::copysign(scale, error);
    return (near ? 0.5F * error * error / beta : std::abs(error) - 0.5F * beta) * scale;
  }
};
CAIRN_CUDA_KERNEL(SumLossTerms<L1Loss>);

}  // namespace cairn
