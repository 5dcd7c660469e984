#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// A work item is a row of kFlatRow elements.
struct AdamW {
  static constexpr float kEpsilon = 1e-8F;

  Index row_size;
  Index decayed_rows;
  float first_share;  // 1 - beta1
  float second_share;
  float weight_decay;
  float gradient_scale;
  const FaultRecord* fault;
  const float* rates;
  const float* gradients;
  float* first_moment;
  float* second_moment;
  float* weights;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    if (fault->raised != 0) return;
    const float kept = row < decayed_rows ? 1 - rates[0] * weight_decay : 1;
    const float step = rates[0] * rates[1];
    const float unbias = rates[2];
    for (const Index c : packs) {
      const Index at = row * row_size + c;
      const auto gradient = packs.load(gradients + at) * gradient_scale;
      auto mean = packs.load(first_moment + at);
      auto square = packs.load(second_moment + at);
      mean += (gradient - mean) * first_share;
      square += (gradient * gradient - square) * second_share;
      packs.store(first_moment + at, mean);
      packs.store(second_moment + at, square);
      packs.store(weights + at,
                  packs.load(weights + at) * kept - mean / (square_root(square) * unbias + kEpsilon) * step);
    }
  }
};
CAIRN_CUDA_KERNEL(AdamW);

}  // namespace cairn
