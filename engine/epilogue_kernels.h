#pragma once

#include "engine/kernel.h"

namespace cairn {

// An Epilogue on addresses, for kernels to apply before they store.
struct BoundEpilogue {
  const float* addend = nullptr;
  const float* gate = nullptr;
  bool relu = false;

  // The ReLU passes NaN on.
  template <int W>
  CAIRN_SHARED void store(Packs<W> packs, float* y, Index at, PackOf<W> value) const {
    if (addend != nullptr) value += packs.load(addend + at);
    if (relu) value = if_at_most(value, packs.zero(), packs.zero(), value);
    if (gate != nullptr) value = if_at_most(packs.load(gate + at), packs.zero(), packs.zero(), value);
    packs.store(y + at, value);
  }
};

// y = epilogue(x + bias), in place if need be. Item: a pixel.
struct ApplyEpilogue {
  const float* x;
  const float* bias;
  const float* addend;
  const float* gate;
  bool relu;
  float* y;
  Index channels;

  template <int W>
  CAIRN_SHARED void operator()(Index pixel, Packs<W> packs) const {
    for (const Index c : packs) {
      auto value = packs.load(x + pixel * channels + c);
      if (bias != nullptr) value += packs.load(bias + c);
      BoundEpilogue{addend, gate, relu}.store(packs, y, pixel * channels + c, value);
    }
  }
};
CAIRN_CUDA_KERNEL(ApplyEpilogue);

}  // namespace cairn
