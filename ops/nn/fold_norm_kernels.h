#pragma once

#include <cmath>

#include "engine/kernel.h"

namespace cairn {

// What a frozen norm multiplies each channel by.
struct NormScales {
  const float* weight;
  const float* variance;

  CAIRN_SHARED float operator[](Index k) const { return weight[k] / std::sqrt(variance[k] + 1e-5F); }
};

// Item: a row of x[K, row_size].
struct ScaleRows {
  NormScales scales;
  Reals x;
  Reals y;
  Index row_size;

  template <int W>
  CAIRN_SHARED void operator()(Index k, Packs<W> packs) const {
    const float scale = scales[k];
    for (const Index c : packs) packs.store(y + (k * row_size + c), packs.load(x + (k * row_size + c)) * scale);
  }
};
CAIRN_CUDA_KERNEL(ScaleRows);

// Item: a channel.
struct FoldBias {
  NormScales scales;
  const float* bias;
  const float* mean;
  Reals folded;

  CAIRN_SHARED void operator()(Index k) const { folded.set(k, bias[k] - mean[k] * scales[k]); }
};
CAIRN_CUDA_KERNEL(FoldBias);

}  // namespace cairn
