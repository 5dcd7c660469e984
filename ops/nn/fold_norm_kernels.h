#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// What a frozen norm multiplies each channel by.
struct NormScales {
  static constexpr float kEpsilon = 1e-5F;
  const float* weight;
  const float* variance;

  template <class Packs>
  CAIRN_SHARED PackOf<Packs> load(Packs packs, Index k) const {
    return packs.load(weight + k) / square_root(packs.load(variance + k) + kEpsilon);
  }
};

// Item: a row of x[K, row_size].
struct ScaleRows {
  NormScales scales;
  Floats x;
  Floats y;
  Index row_size;

  template <class Packs>
  CAIRN_SHARED void operator()(Index k, Packs packs) const {
    const float scale = scales.load(PackRange<1>{}, k)[0];
    for (const Index c : packs) packs.store(y + (k * row_size + c), packs.load(x + (k * row_size + c)) * scale);
  }
};
CAIRN_CUDA_KERNEL(ScaleRows);
CAIRN_CUDA_KERNEL(Several<ScaleRows>);

// One item.
struct FoldBias {
  NormScales scales;
  const float* bias;
  const float* mean;
  Floats folded;

  template <class Packs>
  CAIRN_SHARED void operator()(Index, Packs packs) const {
    for (const Index k : packs) {
      packs.store(folded + k, packs.load(bias + k) - packs.load(mean + k) * scales.load(packs, k));
    }
  }
};
CAIRN_CUDA_KERNEL(FoldBias);
CAIRN_CUDA_KERNEL(Several<FoldBias>);

}  // namespace cairn
