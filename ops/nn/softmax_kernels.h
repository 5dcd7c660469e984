#pragma once

#include <cmath>

#include "engine/runtime/kernel.h"

namespace cairn {

// Writes one row's probabilities times `scale`, and returns -log of the one at `label`.
CAIRN_SHARED inline float softmax_row(const float* logits, Index classes, float scale, float* y, Index label = 0) {
  float top = logits[0];
  for (Index k = 1; k < classes; ++k) top = larger(logits[k], top);
  float sum = 0;
  for (Index k = 0; k < classes; ++k) sum += y[k] = std::exp(logits[k] - top);
  for (Index k = 0; k < classes; ++k) y[k] = y[k] / sum * scale;
  return std::log(sum) - (logits[label] - top);
}

// Item: a row.
struct Softmax {
  const float* logits;
  Index classes;
  float scale;
  float* y;

  CAIRN_SHARED void operator()(Index row) const {
    softmax_row(logits + row * classes, classes, scale, y + row * classes);
  }
};
CAIRN_CUDA_KERNEL(Softmax);

}  // namespace cairn
