#pragma once

#include "ops/loss/losses_kernels.h"
#include "ops/nn/grid.h"

namespace cairn::style {

// Item: a coarse pixel.
struct AveragePool {
  Grid fine;
  Grid coarse;
  const float* x;
  float* y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = coarse.pixel(item);
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (int corner = 0; corner < 4; ++corner) {
        sum += packs.load(x + fine.offset(at.image, 2 * at.y + corner / 2, 2 * at.x + corner % 2) + c);
      }
      packs.store(y + item * coarse.channels + c, sum * 0.25F);
    }
  }
};

// Item: a fine pixel.
struct AveragePoolGrad {
  Grid fine;
  Grid coarse;
  const float* dy;
  float* dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = fine.pixel(item);
    const bool pooled = at.y / 2 < coarse.height && at.x / 2 < coarse.width;
    const Index from = coarse.offset(at.image, at.y / 2, at.x / 2);
    for (const Index c : packs) {
      packs.store(dx + item * fine.channels + c, pooled ? packs.load(dy + from + c) * 0.25F : packs.zero());
    }
  }
};

// Item: a row of y, seen as [runs * width, channels].
struct Unfold {
  Index width;
  Index channels;
  const float* x;
  float* y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const float* from = x + (item / width + item % width) * channels;
    for (const Index c : packs) packs.store(y + item * channels + c, packs.load(from + c));
  }
};

// Item: a row of x.
struct UnfoldGrad {
  Index runs;
  Index width;
  Index channels;
  const float* dy;
  float* dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (Index run = larger(row - width + 1, Index{0}); run < smaller(row + 1, runs); ++run) {
        sum += packs.load(dy + (run * width + row - run) * channels + c);
      }
      packs.store(dx + row * channels + c, sum);
    }
  }
};

// y = scale * (x + its transpose), both [side, side]. Item: an element.
struct AddTranspose {
  Index side;
  float scale;
  const float* x;
  float* y;

  CAIRN_SHARED void operator()(Index at) const { y[at] = scale * (x[at] + x[at % side * side + at / side]); }
};

struct SquaredError {
  const float* x;
  const float* target;
  const float* scale;

  CAIRN_SHARED float operator()(Index at, float weight, float* derivative) const {
    const float error = x[at] - target[at];
    derivative[at] = 2 * error * *scale * weight;
    return error * error * *scale * weight;
  }
};

struct TotalVariation {
  Grid grid;
  const float* x;

  CAIRN_SHARED float operator()(Index at, float weight, float* derivative) const {
    const Pixel pixel = grid.pixel(at / grid.channels);
    const auto excess = [&](bool exists, Index step) { return exists ? x[at] - x[at + step] : 0.F; };
    const Index row = grid.width * grid.channels;
    const float right = excess(pixel.x + 1 < grid.width, grid.channels);
    const float below = excess(pixel.y + 1 < grid.height, row);
    derivative[at] = 2 * weight * (right + below + excess(pixel.x > 0, -grid.channels) + excess(pixel.y > 0, -row));
    return weight * (right * right + below * below);
  }
};

}  // namespace cairn::style

namespace cairn {

CAIRN_CUDA_KERNEL(style::AveragePool);
CAIRN_CUDA_KERNEL(style::AveragePoolGrad);
CAIRN_CUDA_KERNEL(style::Unfold);
CAIRN_CUDA_KERNEL(style::UnfoldGrad);
CAIRN_CUDA_KERNEL(style::AddTranspose);
CAIRN_CUDA_KERNEL(SumLossTerms<style::SquaredError>);
CAIRN_CUDA_KERNEL(SumLossTerms<style::TotalVariation>);

}  // namespace cairn
