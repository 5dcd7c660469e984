#pragma once

// R rows of P positions, C inputs and K outputs for each class.

#include "engine/epilogue_kernels.h"
#include "ops/nn/sum_kernels.h"

namespace cairn {

struct ClassLinearSizes {
  Index classes;
  Index positions;
  Index outputs;
  Index channels;
};

// Item: an element of y[R, P, K].
struct ClassLinear {
  static constexpr bool kWholeRows = true;
  ClassLinearSizes sizes;
  Indices labels;
  Reals x;
  const float* weight;
  const float* bias;
  float* y;

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Index position = item / sizes.outputs;
    const Index label = labels[position / sizes.positions];
    if (label == sizes.classes) {
      y[item] = 0;
      return;
    }
    const Index output = label * sizes.outputs + item % sizes.outputs;
    auto sum = packs.zero();
    for (const Index c : packs) {
      sum += packs.load(x + (position * sizes.channels + c)) * packs.load(weight + output * sizes.channels + c);
    }
    y[item] = packs.sum(sum) + bias[output];
  }
};
CAIRN_CUDA_KERNEL(ClassLinear);

// Item: a position of dx[R, P, C].
struct ClassLinearDataGrad {
  ClassLinearSizes sizes;
  Indices labels;
  const float* dy;
  const float* weight;
  BoundEpilogue epilogue;
  Reals dx;

  template <int W>
  CAIRN_SHARED void operator()(Index position, Packs<W> packs) const {
    const Index label = labels[position / sizes.positions];
    const Index outputs = label == sizes.classes ? 0 : sizes.outputs;
    for (const Index c : packs) {
      auto sum = packs.zero();
      for (Index k = 0; k < outputs; ++k) {
        sum += packs.load(weight + (label * outputs + k) * sizes.channels + c) * dy[position * outputs + k];
      }
      epilogue.store(packs, dx, position * sizes.channels + c, sum);
    }
  }
};
CAIRN_CUDA_KERNEL(ClassLinearDataGrad);

// x * dy over the positions, in segments [R, K].
struct OuterTerm {
  static constexpr int kSums = 1;
  ClassLinearSizes sizes;
  Count live;
  Reals x;
  const float* dy;

  CAIRN_SHARED Index rows(Index segment) const { return segment / sizes.outputs < *live ? sizes.positions : 0; }
  template <int W>
  CAIRN_SHARED void add(Packs<W> packs, Index segment, Index p, Index c, PackOf<W>* sums) const {
    const Index position = segment / sizes.outputs * sizes.positions + p;
    sums[0] += packs.load(x + (position * sizes.channels + c)) * dy[position * sizes.outputs + segment % sizes.outputs];
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<OuterTerm>);

// Adds up x[R, channels] by label. Item: a class of y[classes, channels].
struct SumByClass {
  Indices labels;
  Count live;
  const float* x;
  float* y;
  Index channels;

  template <int W>
  CAIRN_SHARED void operator()(Index label, Packs<W> packs) const {
    float* sums = y + label * channels;
    for (const Index c : packs) packs.store(sums + c, packs.zero());
    for (Index row = 0, rows = *live; row < rows; ++row) {
      if (labels[row] != label) continue;
      for (const Index c : packs) packs.store(sums + c, packs.load(sums + c) + packs.load(x + row * channels + c));
    }
  }
};
CAIRN_CUDA_KERNEL(SumByClass);

}  // namespace cairn
