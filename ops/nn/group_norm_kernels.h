#pragma once

// Sums, statistics and their gradients are [N, 2, C]: a group's figures are repeated for each of its channels.

#include <cmath>

#include "engine/runtime/epilogue_kernels.h"
#include "ops/nn/sum_kernels.h"

namespace cairn {

struct GroupSizes {
  Index pixels;  // of one image
  Index channels;
  Index group;  // channels in one

  CAIRN_SHARED Index element(Index image, Index pixel, Index c) const {
    return (image * pixels + pixel) * channels + c;
  }
  CAIRN_SHARED Index figure(Index image, int which, Index c) const { return (image * 2 + which) * channels + c; }
};

// The sum and the sum of squares, about each image's first pixel so that a large mean does not cancel the variance.
struct MomentTerm {
  static constexpr int kSums = 2;
  GroupSizes sizes;
  Floats x;

  CAIRN_SHARED Index rows(Index) const { return sizes.pixels; }
  template <class Packs>
  CAIRN_SHARED void add(Packs packs, Index image, Index pixel, Index c, PackOf<Packs>* sums) const {
    const auto offset = packs.load(x + sizes.element(image, pixel, c)) - packs.load(x + sizes.element(image, 0, c));
    sums[0] += offset;
    sums[1] += offset * offset;
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<MomentTerm>);

// Writes the mean and 1 / standard deviation. Item: a group of one image.
struct GroupStatistics {
  static constexpr float kEpsilon = 1e-5F;
  GroupSizes sizes;
  Floats x;
  const float* moments;
  float* statistics;

  CAIRN_SHARED void operator()(Index item) const {
    const Index image = item * sizes.group / sizes.channels;
    const Index first = item * sizes.group % sizes.channels;
    const auto moment = [&](int which, Index c) { return moments[sizes.figure(image, which, c)] / sizes.pixels; };
    const auto channel_mean = [&](Index c) { return x[sizes.element(image, 0, c)] + moment(0, c); };
    float mean = 0;
    for (Index c = first; c < first + sizes.group; ++c) mean += channel_mean(c) / sizes.group;
    float variance = 0;
    for (Index c = first; c < first + sizes.group; ++c) {
      const float apart = channel_mean(c) - mean;
      variance += (larger(moment(1, c) - moment(0, c) * moment(0, c), 0.F) + apart * apart) / sizes.group;
    }
    for (Index c = first; c < first + sizes.group; ++c) {
      statistics[sizes.figure(image, 0, c)] = mean;
      // A variance that overflows gives NaN, not a silent zero.
      statistics[sizes.figure(image, 1, c)] = 1 / std::sqrt(variance + kEpsilon) + variance * 0;
    }
  }
};
CAIRN_CUDA_KERNEL(GroupStatistics);

// (x - mean) / standard deviation.
struct Standardized {
  GroupSizes sizes;
  Floats x;
  const float* statistics;

  template <class Packs>
  CAIRN_SHARED PackOf<Packs> load(Packs packs, Index image, Index at, Index c) const {
    return (packs.load(x + at) - packs.load(statistics + sizes.figure(image, 0, c))) *
           packs.load(statistics + sizes.figure(image, 1, c));
  }
};

// Item: a pixel.
struct GroupNorm {
  Standardized in;
  const float* weight;
  const float* bias;
  BoundEpilogue epilogue;
  Floats y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index pixel, Packs packs) const {
    const Index image = pixel / in.sizes.pixels;
    for (const Index c : packs) {
      const Index at = pixel * in.sizes.channels + c;
      epilogue.store(packs, y, at, in.load(packs, image, at, c) * packs.load(weight + c) + packs.load(bias + c));
    }
  }
};
CAIRN_CUDA_KERNEL(GroupNorm);

// dy, and dy times the standardized x.
struct GroupGradTerm {
  static constexpr int kSums = 2;
  Standardized in;
  Floats dy;

  CAIRN_SHARED Index rows(Index) const { return in.sizes.pixels; }
  template <class Packs>
  CAIRN_SHARED void add(Packs packs, Index image, Index pixel, Index c, PackOf<Packs>* sums) const {
    const Index at = in.sizes.element(image, pixel, c);
    sums[0] += packs.load(dy + at);
    sums[1] += packs.load(dy + at) * in.load(packs, image, at, c);
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<GroupGradTerm>);

// From those sums: the gradients of the bias and the weight, and each group's weighted means. Item: a channel.
struct GroupGradMeans {
  GroupSizes sizes;
  Index images;
  const float* sums;
  const float* weight;
  float* means;
  float* dbias;
  float* dweight;

  CAIRN_SHARED void operator()(Index c) const {
    const Index first = c - c % sizes.group;
    for (int which = 0; which < 2; ++which) {
      float total = 0;
      for (Index image = 0; image < images; ++image) {
        const float* row = sums + sizes.figure(image, which, 0);
        total += row[c];
        float weighted = 0;
        for (Index other = first; other < first + sizes.group; ++other) weighted += weight[other] * row[other];
        means[sizes.figure(image, which, c)] = weighted / static_cast<float>(sizes.group * sizes.pixels);
      }
      (which == 0 ? dbias : dweight)[c] = total;
    }
  }
};
CAIRN_CUDA_KERNEL(GroupGradMeans);

// Item: a pixel.
struct GroupNormGrad {
  Standardized in;
  Floats dy;
  const float* weight;
  const float* means;
  Floats dx;

  template <class Packs>
  CAIRN_SHARED void operator()(Index pixel, Packs packs) const {
    const Index image = pixel / in.sizes.pixels;
    for (const Index c : packs) {
      const Index at = pixel * in.sizes.channels + c;
      const auto centred = packs.load(dy + at) * packs.load(weight + c) -
                           packs.load(means + in.sizes.figure(image, 0, c)) -
                           in.load(packs, image, at, c) * packs.load(means + in.sizes.figure(image, 1, c));
      packs.store(dx + at, centred * packs.load(in.statistics + in.sizes.figure(image, 1, c)));
    }
  }
};
CAIRN_CUDA_KERNEL(GroupNormGrad);

}  // namespace cairn
