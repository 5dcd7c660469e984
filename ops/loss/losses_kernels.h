#pragma once

// Each loss's kernel writes its terms and its derivative, both already divided.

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

struct LossResults {
  LossScale scale;
  float* terms;  // one for each item
  float* derivative;
};

// Item: a row.
struct SoftmaxLoss {
  const float* logits;
  Indices labels;
  LossResults out;

  CAIRN_SHARED void operator()(Index row) const {
    const Index first = row * labels.limit;
    const float scale = *out.scale;
    out.terms[row] = softmax_row(logits + first, labels.limit, scale, out.derivative + first, labels[row]) * scale;
    out.derivative[first + labels[row]] -= scale;
  }
};
CAIRN_CUDA_KERNEL(SoftmaxLoss);

// Item: an element.
struct SigmoidLoss {
  const float* logits;
  Indices targets;
  LossResults out;

  CAIRN_SHARED void operator()(Index at) const {
    const float x = logits[at];
    const auto target = static_cast<float>(targets[at]);
    const float tail = std::exp(-std::abs(x));
    const float scale = *out.scale;
    out.terms[at] = (larger(x, 0.F) - x * target + std::log1p(tail)) * scale;
    out.derivative[at] = ((x >= 0 ? 1 : tail) / (1 + tail) - target) * scale;
  }
};
CAIRN_CUDA_KERNEL(SigmoidLoss);

// Item: an element.
struct L1Loss {
  const float* prediction;
  const float* target;
  Indices rows;
  Index row_size;
  float beta;
  LossResults out;

  CAIRN_SHARED void operator()(Index at) const {
    const float error = rows[at / row_size] == 1 ? prediction[at] - target[at] : 0;
    const float scale = *out.scale;
    const bool near = std::abs(error) < beta;
    out.terms[at] = (near ? 0.5F * error * error / beta : std::abs(error) - 0.5F * beta) * scale;
    out.derivative[at] = near ? error / beta * scale : error == 0 ? 0 : std::copysign(scale, error);
  }
};
CAIRN_CUDA_KERNEL(L1Loss);

// Item: an element.
struct RequireFinite {
  Finite values;

  CAIRN_SHARED void operator()(Index at) const { values[at]; }
};
CAIRN_CUDA_KERNEL(RequireFinite);

}  // namespace cairn
