#pragma once

// R rows of P positions, C inputs and K outputs for each class.

#include "engine/runtime/epilogue_kernels.h"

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
  using Team = TeamOf<4>;  // which reads 64 neighbouring bytes at a time
  ClassLinearSizes sizes;
  Indices labels;
  Floats x;
  const float* weight;
  const float* bias;
  float* y;

  template <class Packs>
  CAIRN_TEAM void operator()(Index item, Packs packs, Team team) const {
    const Index position = item / sizes.outputs;
    const Index label = labels[position / sizes.positions];
    float result = 0;
    if (label != sizes.classes) {
      const Index output = label * sizes.outputs + item - position * sizes.outputs;
      const Floats inputs = x + position * sizes.channels;
      const float* weights = weight + output * sizes.channels;
      const auto products = team.sum(sizes.channels / Packs::kWidth, [&](int pack) {
        return packs.read(inputs + pack * Packs::kWidth) * packs.load(weights + pack * Packs::kWidth);
      });
      result = packs.sum(products) + bias[output];
    }
    team.once([&] { y[item] = result; });
  }
};
CAIRN_CUDA_KERNEL(ClassLinear);

// The parameters' gradients, summed over each block of a row's positions. Those of the background are not written.
struct BlockGradients {
  static constexpr Index kPositions = 64;
  float* weight;  // [R, blocks, K, C]
  float* bias;    // [R, blocks, K]
  Index blocks;
};

// Writes those and dx, which may be in the place of x. Item: a block.
template <int K>
struct ClassLinearGrad {
  static constexpr int kRegisters = K == 1 ? 64 : 128;
  static constexpr int kRun = 4 / K;  // positions whose loads overlap
  ClassLinearSizes sizes;
  Indices labels;
  Floats x;
  const float* dy;
  const float* weight;
  BoundEpilogue epilogue;
  Floats dx;
  BlockGradients sums;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Index row = item / sums.blocks;
    const Index first = row * sizes.positions + (item - row * sums.blocks) * BlockGradients::kPositions;
    const Index last = smaller(first + BlockGradients::kPositions, (row + 1) * sizes.positions);
    const Index label = labels[row];
    const Index channels = sizes.channels;
    if (label == sizes.classes) {
      for (Index position = first; position < last; ++position) {
        for (const Index c : packs) epilogue.store(packs, dx, position * channels + c, packs.zero());
      }
      return;
    }

    for (const Index c : packs) {
      PackOf<Packs> weights[K];
      PackOf<Packs> weight_sums[K] = {};
      float bias_sums[K] = {};
      for (int k = 0; k < K; ++k) weights[k] = packs.load(weight + (label * K + k) * channels + c);
      for (Index start = first; start < last; start += kRun) {
        PackOf<Packs> inputs[kRun];
        for (int i = 0; i < kRun; ++i) inputs[i] = packs.load(x + (smaller(start + i, last - 1) * channels + c));
        for (int i = 0; i < kRun; ++i) {
          if (start + i >= last) break;
          auto sum = packs.zero();
          for (int k = 0; k < K; ++k) {
            const float share = dy[(start + i) * K + k];
            sum = multiply_add(weights[k], share, sum);
            weight_sums[k] = multiply_add(inputs[i], share, weight_sums[k]);
            bias_sums[k] += share;
          }
          epilogue.store(packs, dx, (start + i) * channels + c, sum);
        }
      }
      for (int k = 0; k < K; ++k) {
        packs.store(sums.weight + (item * K + k) * channels + c, weight_sums[k]);
        if (c == 0) sums.bias[item * K + k] = bias_sums[k];
      }
    }
  }
};
CAIRN_CUDA_KERNEL(ClassLinearGrad<1>);
CAIRN_CUDA_KERNEL(ClassLinearGrad<4>);

// Each class's live rows, as bits.
struct ClassMembers {
  static constexpr Index kWordBits = 32;
  std::uint32_t* sets;  // [classes, words]
  Index words;
};

// Item: a word.
struct FindMembers {
  Indices labels;
  Count live;
  ClassMembers members;

  CAIRN_SHARED void operator()(Index item) const {
    const Index label = item / members.words;
    const Index first = item % members.words * ClassMembers::kWordBits;
    std::uint32_t set = 0;
    for (Index bit = 0, end = smaller(*live - first, Index{ClassMembers::kWordBits}); bit < end; ++bit) {
      set |= static_cast<std::uint32_t>(labels[first + bit] == label) << bit;
    }
    members.sets[item] = set;
  }
};
CAIRN_CUDA_KERNEL(FindMembers);

// Adds up the blocks of each class's rows. Item: a class, whose channels are its K * C weights.
struct SumByClass {
  static constexpr int kRegisters = 128;
  using Team = TeamOf<32>;
  ClassLinearSizes sizes;
  ClassMembers members;
  BlockGradients sums;
  float* dweight;
  float* dbias;

  template <class Term>
  CAIRN_TEAM auto over_blocks(Index label, Team team, Term term) const {
    return team.sum(members.words, [&](int word) {
      decltype(term(0)) total{};
      for (std::uint32_t set = members.sets[label * members.words + word]; set != 0; set &= set - 1) {
        const Index first = (word * ClassMembers::kWordBits + lowest_bit(set)) * sums.blocks;
        for (Index block = first; block < first + sums.blocks; ++block) total += term(block);
      }
      return total;
    });
  }

  template <class Packs>
  CAIRN_TEAM void operator()(Index label, Packs packs, Team team) const {
    const Index width = sizes.outputs * sizes.channels;
    for (const Index c : packs) {
      const auto total =
          over_blocks(label, team, [&](Index block) { return packs.load(sums.weight + block * width + c); });
      team.once([&] { packs.store(dweight + label * width + c, total); });
    }
    for (Index k = 0; k < sizes.outputs && packs.first == 0; ++k) {
      const float total = over_blocks(label, team, [&](Index block) { return sums.bias[block * sizes.outputs + k]; });
      team.once([&] { dbias[label * sizes.outputs + k] = total; });
    }
  }
};
CAIRN_CUDA_KERNEL(SumByClass);

}  // namespace cairn
