#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

constexpr Index kSumBlock = 64;  // rows that one work item adds

// The first of the two levels of a sum over rows, whose order depends on capacities alone. Item: a block of one
// segment.
//
// A Term has kSums sums for each channel, says how many rows(segment) are live, and can add() a row to the sums.
template <class Term>
struct SumBlocks {
  static constexpr int kRegisters = 64 * Term::kSums;
  Term term;
  float* sums;  // [segments, blocks, kSums, channels]
  Index blocks;
  Index channels;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Index segment = item / blocks;
    const Index first = item % blocks * kSumBlock;
    const Index last = smaller(first + kSumBlock, term.rows(segment));
    for (const Index c : packs) {
      PackOf<Packs> totals[Term::kSums] = {};
      for (Index row = first; row < last; ++row) term.add(packs, segment, row, c, totals);
      for (int i = 0; i < Term::kSums; ++i) packs.store(sums + (item * Term::kSums + i) * channels + c, totals[i]);
    }
  }
};

// The second level. Item: a segment.
struct AddBlocks {
  using Team = TeamOf<256>;
  const float* blocks;  // [segments, count, channels]
  float* sums;
  Index count;
  Index channels;

  template <class Packs>
  CAIRN_TEAM void operator()(Index segment, Packs packs, Team team) const {
    for (const Index c : packs) {
      const float* first = blocks + segment * count * channels + c;
      const auto total = team.sum(count, [&](int block) { return packs.load(first + block * channels); });
      team.once([&] { packs.store(sums + segment * channels + c, total); });
    }
  }
};
CAIRN_CUDA_KERNEL(AddBlocks);

// The first `live * per_live` rows of x[segments, length, channels].
struct PlainTerm {
  static constexpr int kSums = 1;
  Floats x;
  Index length;
  Index channels;
  Count live = {.capacity = 1};
  Index per_live = length;

  CAIRN_SHARED Index rows(Index) const { return *live * per_live; }
  template <class Packs>
  CAIRN_SHARED void add(Packs packs, Index segment, Index row, Index c, PackOf<Packs>* sums) const {
    sums[0] += packs.read(x + ((segment * length + row) * channels + c));
  }
};
CAIRN_CUDA_KERNEL(SumBlocks<PlainTerm>);

// Item: a row of y[times, channels].
struct RepeatRows {
  const float* x;
  float* y;
  Index channels;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    for (const Index c : packs) packs.store(y + row * channels + c, packs.load(x + c));
  }
};
CAIRN_CUDA_KERNEL(RepeatRows);

}  // namespace cairn
