#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// Item: a pixel.
struct Cast {
  Floats x;
  Floats y;
  Index channels;

  template <class Packs>
  CAIRN_SHARED void operator()(Index pixel, Packs packs) const {
    for (const Index c : packs) packs.store(y + (pixel * channels + c), packs.load(x + (pixel * channels + c)));
  }
};
CAIRN_CUDA_KERNEL(Cast);
CAIRN_CUDA_KERNEL(Several<Cast>);

}  // namespace cairn
