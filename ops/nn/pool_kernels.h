#pragma once

#include "engine/runtime/epilogue_kernels.h"
#include "ops/nn/grid.h"

namespace cairn {

struct PoolSizes {
  Grid in;
  Grid out;
  Index reach;  // half a window
  Index stride;

  // Where in its window an input pixel lies.
  CAIRN_SHARED float tap(Pixel output, Index y, Index x) const {
    return static_cast<float>((y - output.y * stride) * (2 * reach + 1) + x - output.x * stride);
  }
};

// Writes each window's maximum or, for the gradient, its tap. Item: an output pixel.
template <bool kTaps>
struct MaxPool {
  static constexpr int kRegisters = kTaps ? 128 : 64;
  PoolSizes sizes;
  Floats x;
  Floats y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = sizes.out.pixel(item);
    const Index top = larger(at.y * sizes.stride - sizes.reach, Index{0});
    const Index left = larger(at.x * sizes.stride - sizes.reach, Index{0});
    const Index bottom = smaller(at.y * sizes.stride + sizes.reach + 1, sizes.in.height);
    const Index right = smaller(at.x * sizes.stride + sizes.reach + 1, sizes.in.width);
    for (const Index c : packs) {
      auto best = packs.zero() - INFINITY;
      auto tap = packs.zero();
      auto poison = packs.zero();  // NaN once a value is not finite
      for (Index row = top; row < bottom; ++row) {
        for (Index column = left; column < right; ++column) {
          const auto value = packs.load(x + (sizes.in.offset(at.image, row, column) + c));
          tap = if_at_most(value, best, tap, packs.zero() + sizes.tap(at, row, column));
          best = larger(value, best);
          poison += value * 0.F;
        }
      }
      packs.store(y + (item * sizes.out.channels + c), kTaps ? tap : best + poison);
    }
  }
};
CAIRN_CUDA_KERNEL(MaxPool<false>);
CAIRN_CUDA_KERNEL(MaxPool<true>);

// Item: an input pixel, which gathers from the windows that hold it.
struct MaxPoolGrad {
  PoolSizes sizes;
  const float* taps;
  Floats dy;
  BoundEpilogue epilogue;
  Floats dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = sizes.in.pixel(item);
    const Index top = ceil_div(larger<Index>(at.y - sizes.reach, 0), sizes.stride);
    const Index left = ceil_div(larger<Index>(at.x - sizes.reach, 0), sizes.stride);
    const Index bottom = smaller((at.y + sizes.reach) / sizes.stride + 1, sizes.out.height);
    const Index right = smaller((at.x + sizes.reach) / sizes.stride + 1, sizes.out.width);
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (Index row = top; row < bottom; ++row) {
        for (Index column = left; column < right; ++column) {
          const Index from = sizes.out.offset(at.image, row, column) + c;
          const auto miss = packs.load(taps + from) - sizes.tap({at.image, row, column}, at.y, at.x);
          sum += if_at_most(miss * miss, packs.zero(), packs.load(dy + from), packs.zero());
        }
      }
      epilogue.store(packs, dx, item * sizes.in.channels + c, sum);
    }
  }
};
CAIRN_CUDA_KERNEL(MaxPoolGrad);

}  // namespace cairn
