#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// An Epilogue on addresses, for kernels to apply before they store.
struct BoundEpilogue {
  Floats addend;
  Floats gate;
  bool relu = false;

  // The ReLU passes NaN on.
  template <class Packs>
  CAIRN_SHARED void store(Packs packs, Floats y, Index at, PackOf<Packs> value) const {
    if (addend) value += packs.load(addend + at);
    if (relu) value = if_at_most(value, packs.zero(), packs.zero(), value);
    if (gate) value = if_at_most(packs.load(gate + at), packs.zero(), packs.zero(), value);
    packs.store(y + at, value);
  }
};

// y = epilogue(x + bias), in place if need be. The bias is optional. Item: a pixel.
struct ApplyEpilogue {
  Floats x;
  Floats bias;
  BoundEpilogue epilogue;
  Floats y;
  Index channels;

  template <class Packs>
  CAIRN_SHARED void operator()(Index pixel, Packs packs) const {
    for (const Index c : packs) {
      auto value = packs.load(x + (pixel * channels + c));
      if (bias) value += packs.load(bias + c);
      epilogue.store(packs, y, pixel * channels + c, value);
    }
  }
};
CAIRN_CUDA_KERNEL(ApplyEpilogue);

}  // namespace cairn
