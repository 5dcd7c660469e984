#pragma once

#include "engine/kernel.h"

namespace cairn {

constexpr Index kSumBlock = 64;  // rows that one work item adds

// One level of a sum over rows, as a tree whose shape depends on capacities alone. Item: a block of one segment.
//
// A Term has kSums sums for each channel, says how many rows(segment) are live, and can add() a row to the sums.
template <class Term>
struct SumBlocks {
  Term term;
  float* sums;  // [segments, blocks, kSums, channels]
  Index blocks;
  Index channels;

  template <int W>
  CAIRN_SHARED void operator()(Index item, Packs<W> packs) const {
    const Index segment = item / blocks;
    const Index first = item % blocks * kSumBlock;
    const Index last = smaller(first + kSumBlock, term.rows(segment));
    for (const Index c : packs) {
      PackOf<W> totals[Term::kSums] = {};
      for (Index row = first; row < last; ++row) term.add(packs, segment, row, c, totals);
      for (int i = 0; i < Term::kSums; ++i) packs.store(sums + (item * Term::kSums + i) * channels + c, totals[i]);
    }
  }
};

// The first `live * per_live` rows of x[segments, length, channels].
struct PlainTerm {
  static constexpr int kSums = 1;
  Reals x;
  Index length;
  Index channels;
  Count live = {.capacity = 1};
  Index per_live = length;

  CAIRN_SHARED Index rows(Index) const { return *live * per_live; }
  template <int W>
  CAIRN_SHARED void add(Packs<W> packs, Index segment, Index row, Index c, PackOf<W>* sums) const {
    sums[0] += packs.load(x + ((segment * length + row) * channels + c));
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<PlainTerm>);

// Item: a row of y[times, channels].
struct RepeatRows {
  const float* x;
  float* y;
  Index channels;

  template <int W>
  CAIRN_SHARED void operator()(Index row, Packs<W> packs) const {
    for (const Index c : packs) packs.store(y + row * channels + c, packs.load(x + c));
  }
};
CAIRN_CUDA_KERNEL(RepeatRows);

}  // namespace cairn
