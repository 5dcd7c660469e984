#pragma once

// A work item is a row of kFlatRow elements.

#include <cmath>

#include "ops/nn/sum_kernels.h"

namespace cairn {

struct Accumulate {
  Index row_size;
  Indices first;
  float scale;
  const float* gradients;
  float* sum;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    const bool fresh = first[0] == 1;
    for (const Index c : packs) {
      const Index at = row * row_size + c;
      packs.store(sum + at, (fresh ? packs.zero() : packs.load(sum + at)) + packs.load(gradients + at) * scale);
    }
  }
};
CAIRN_CUDA_KERNEL(Accumulate);

// One item.
struct Veto {
  const FaultRecord* fault;
  float* gradients;

  CAIRN_SHARED void operator()(Index) const {
    if (fault->raised != 0) *gradients = NAN;
  }
};
CAIRN_CUDA_KERNEL(Veto);

struct SquareTerm {
  static constexpr int kSums = 1;
  const float* x;
  Index length;
  Index row_size;

  CAIRN_SHARED Index rows(Index) const { return length; }
  template <class Packs>
  CAIRN_SHARED void add(Packs packs, Index, Index row, Index c, PackOf<Packs>* sums) const {
    const auto value = packs.load(x + row * row_size + c);
    sums[0] += value * value;
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<SquareTerm>);

// One item.
struct RootOfSum {
  const float* squares;
  Index count;
  Guard guard;
  float* norm;

  CAIRN_SHARED void operator()(Index) const {
    float sum = 0;
    for (Index i = 0; i < count; ++i) sum += squares[i];
    *norm = std::sqrt(sum);
    guard.finite(*norm, 0);
  }
};
CAIRN_CUDA_KERNEL(RootOfSum);

struct ClipGradients {
  Index row_size;
  float limit;
  const FaultRecord* fault;
  const float* norm;
  float* gradients;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    if (fault->raised != 0 || *norm <= limit) return;
    const float scale = limit / *norm;
    float* values = gradients + row * row_size;
    for (const Index c : packs) packs.store(values + c, packs.load(values + c) * scale);
  }
};
CAIRN_CUDA_KERNEL(ClipGradients);

}  // namespace cairn
