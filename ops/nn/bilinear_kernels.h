#pragma once

#include "engine/runtime/epilogue_kernels.h"
#include "ops/nn/grid.h"

namespace cairn {

// One term of an interpolation along an axis.
struct LinearTap {
  Index pixel;
  float weight;

  // A fine pixel is three parts the coarse one that it lies in (tap 0) and one part the nearer neighbour (tap 1).
  CAIRN_SHARED static LinearTap of_fine(Index fine, int tap, Index coarse_size) {
    if (tap == 0) return {fine / 2, 0.75F};
    return {smaller(larger<Index>(fine / 2 + 2 * (fine % 2) - 1, 0), coarse_size - 1), 0.25F};
  }

  // The four fine pixels that a coarse one has a part in.
  CAIRN_SHARED static LinearTap of_coarse(Index coarse, int tap, Index fine_size) {
    return {smaller(larger<Index>(2 * coarse + tap - 1, 0), fine_size - 1), tap % 3 == 0 ? 0.25F : 0.75F};
  }

  // A place between two fine pixels has the two taps of each.
  CAIRN_SHARED static LinearTap of_place(float place, int tap, Index coarse_size) {
    const Index last = 2 * coarse_size - 1;
    const float inside = smaller(larger(place, 0.F), static_cast<float>(last));
    const auto low = static_cast<Index>(inside);
    const float fraction = inside - static_cast<float>(low);
    const LinearTap fine = of_fine(smaller(low + tap / 2, last), tap % 2, coarse_size);
    return {fine.pixel, fine.weight * (tap < 2 ? 1 - fraction : fraction)};
  }
};

// Item: a pixel of y. The gradient is the same kernel, from the fine grid to the coarse one.
template <bool kGradient>
struct ResampleTwofold {
  static constexpr int kTaps = kGradient ? 4 : 2;
  Grid from;
  Grid to;
  Floats x;
  BoundEpilogue epilogue;
  Floats y;

  CAIRN_SHARED static LinearTap tap(Index pixel, int which, Index size) {
    return kGradient ? LinearTap::of_coarse(pixel, which, size) : LinearTap::of_fine(pixel, which, size);
  }

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Pixel at = to.pixel(item);
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (int i = 0; i < kTaps; ++i) {
        const LinearTap row = tap(at.y, i, from.height);
        for (int j = 0; j < kTaps; ++j) {
          const LinearTap column = tap(at.x, j, from.width);
          sum += packs.load(x + (from.offset(at.image, row.pixel, column.pixel) + c)) * (row.weight * column.weight);
        }
      }
      epilogue.store(packs, y, item * to.channels + c, sum);
    }
  }
};
CAIRN_CUDA_KERNEL(ResampleTwofold<false>);
CAIRN_CUDA_KERNEL(ResampleTwofold<true>);

// The places at which a map is sampled, numbered through all rows.
struct SamplePlaces {
  Grid grid;
  Index per_row;
  Finite places;
  Indices picks;

  CAIRN_SHARED bool picking() const { return picks.data != nullptr; }

  // Calls visit(offset of a pixel, its weight).
  template <class Visit>
  CAIRN_SHARED void for_each_tap(Index place, const Visit& visit) const {
    const float x = places[2 * place];
    const float y = places[2 * place + 1];
    for (int i = 0; i < 4; ++i) {
      const LinearTap row = LinearTap::of_place(y, i, grid.height);
      for (int j = 0; j < 4; ++j) {
        const LinearTap column = LinearTap::of_place(x, j, grid.width);
        visit(grid.offset(place / per_row, row.pixel, column.pixel), row.weight * column.weight);
      }
    }
  }
};

// Item: an element of y.
struct SampleUpsampled {
  SamplePlaces at;
  const float* x;
  float* y;

  CAIRN_SHARED void operator()(Index item) const {
    const Index place = at.picking() ? item : item / at.grid.channels;
    const Index c = at.picking() ? at.picks[item] : item % at.grid.channels;
    float sum = 0;
    if (c < at.grid.channels)
      at.for_each_tap(place, [&](Index offset, float weight) { sum += x[offset + c] * weight; });
    y[item] = sum;
  }
};
CAIRN_CUDA_KERNEL(SampleUpsampled);

// Item: a channel of one row's map.
struct SampleUpsampledGrad {
  SamplePlaces at;
  const float* dy;
  float* dx;

  CAIRN_SHARED void operator()(Index item) const {
    const Index channels = at.grid.channels;
    const Index row = item / channels;
    const Index c = item % channels;
    const Index end = at.grid.offset(row + 1, 0, 0);
    for (Index offset = at.grid.offset(row, 0, 0); offset < end; offset += channels) dx[offset + c] = 0;
    for (Index place = row * at.per_row; place < (row + 1) * at.per_row; ++place) {
      if (at.picking() && at.picks[place] != c) continue;
      const float share = dy[at.picking() ? place : place * channels + c];
      at.for_each_tap(place, [&](Index offset, float weight) { dx[offset + c] += share * weight; });
    }
  }
};
CAIRN_CUDA_KERNEL(SampleUpsampledGrad);

}  // namespace cairn
