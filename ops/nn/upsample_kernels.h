#pragma once

#include "engine/runtime/epilogue_kernels.h"
#include "ops/nn/grid.h"

namespace cairn {

// Item: a fine pixel.
struct Upsample {
  Grid coarse;
  Grid fine;
  Floats x;
  BoundEpilogue epilogue;
  Floats y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = fine.pixel(item);
    const Floats from = x + coarse.offset(at.image, at.y / 2, at.x / 2);
    for (const Index c : packs) epilogue.store(packs, y, item * fine.channels + c, packs.load(from + c));
  }
};
CAIRN_CUDA_KERNEL(Upsample);

// Item: a coarse pixel.
struct UpsampleGrad {
  Grid coarse;
  Grid fine;
  Floats dy;
  BoundEpilogue epilogue;
  Floats dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = coarse.pixel(item);
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (int corner = 0; corner < 4; ++corner) {
        sum += packs.load(dy + (fine.offset(at.image, 2 * at.y + corner / 2, 2 * at.x + corner % 2) + c));
      }
      epilogue.store(packs, dx, item * coarse.channels + c, sum);
    }
  }
};
CAIRN_CUDA_KERNEL(UpsampleGrad);

// [M, outer, inner, 2] -> [M, inner, outer, 2]. Item: a pair of y.
struct SwapAxes {
  Index outer;
  Index inner;
  const float* x;
  float* y;

  CAIRN_SHARED void operator()(Index item) const {
    const Pixel at = Grid{inner, outer, 2}.pixel(item);
    const float* from = x + Grid{outer, inner, 2}.offset(at.image, at.x, at.y);
    y[2 * item] = from[0];
    y[2 * item + 1] = from[1];
  }
};
CAIRN_CUDA_KERNEL(SwapAxes);

}  // namespace cairn
