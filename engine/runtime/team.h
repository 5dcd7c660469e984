#pragma once

// A team is one work item that several lanes share. On a GPU the lanes are threads, and each call below ends in a
// barrier. On a CPU each call is a loop. Every lane runs the code between the calls alike, so that code writes nothing,
// and all lanes make the same calls.

#include <algorithm>
#include <array>
#include <bit>
#include <type_traits>

#include "engine/runtime/pack.h"

namespace cairn {

struct NoScratch {};

// Scratch is memory that the lanes share, which starts as anything.
template <int Lanes, class ScratchType = NoScratch>
struct TeamOf {
  static_assert(std::has_single_bit(unsigned{Lanes}) && Lanes <= 1024);
  static constexpr int kLanes = Lanes;
  using Scratch = ScratchType;

  Scratch& scratch;

#ifdef __CUDACC__
  static constexpr int kWarp = 32;

  // Calls body(i) for i in [0, count), in any order.
  template <class Body>
  __device__ void each(Index count, Body body) const {
    wait();
#pragma unroll 4
    for (int i = lane(); i < static_cast<int>(count); i += kLanes) body(i);
    wait();
  }

  // The sum of term(i) for i in [0, count): a number or a pack. Lane l adds the terms l, l + kLanes, ... in turn, and
  // then neighbours are added in pairs.
  template <class Term>
  __device__ auto sum(Index count, Term term) const {
    using Sum = decltype(term(0));
    Sum total{};
#pragma unroll 4
    for (int i = lane(); i < static_cast<int>(count); i += kLanes) total += term(i);
    total = sum_in_warp<std::min(kLanes, kWarp)>(total);
    if constexpr (kLanes > kWarp) {
      __shared__ Sum of_warps[kLanes / kWarp];
      wait();
      if (lane() % kWarp == 0) of_warps[lane() / kWarp] = total;
      wait();
      total = sum_in_warp<kLanes / kWarp>(of_warps[lane() % (kLanes / kWarp)]);
    }
    return total;
  }

  // Calls emit(i, the sum of the earlier terms, term(i)) for i in [0, count), and returns the sum of all.
  template <class Term, class Emit>
  __device__ int scan(Index count, Term term, Emit emit) const
    requires(kLanes > kWarp)
  {
    __shared__ int of_warps[kLanes / kWarp];
    int total = 0;
    for (int first = 0; first < count; first += kLanes) {
      const int i = first + lane();
      const int own = i < count ? term(i) : 0;
      int through = own;
      for (int step = 1; step < kWarp; step *= 2) {
        const int earlier = __shfl_up_sync(~0U, through, step);
        if (lane() % kWarp >= step) through += earlier;
      }
      wait();
      if (lane() % kWarp == kWarp - 1) of_warps[lane() / kWarp] = through;
      wait();
      for (int warp = 0; warp < kLanes / kWarp; ++warp) {
        if (warp == lane() / kWarp && i < count) emit(i, total + through - own, own);
        total += of_warps[warp];
      }
    }
    wait();
    return total;
  }

  // Adds one to a counter in the scratch, and returns what it was.
  __device__ static int take(int& counter) { return atomicAdd(&counter, 1); }

 private:
  __device__ static int lane() { return static_cast<int>(threadIdx.x % kLanes); }
  __device__ static unsigned members() {
    if constexpr (kLanes >= kWarp) {
      return ~0U;
    } else {
      return ((1U << kLanes) - 1) << (threadIdx.x % kWarp - lane());
    }
  }
  __device__ static void wait() { kLanes > kWarp ? __syncthreads() : __syncwarp(members()); }

  template <int kTerms, class Sum>
  __device__ static Sum sum_in_warp(Sum total) {
    for (int step = 1; step < kTerms; step *= 2) {
      unsigned words[sizeof(Sum) / sizeof(unsigned)];
      memcpy(words, &total, sizeof total);
      for (unsigned& word : words) word = __shfl_xor_sync(members(), word, step);
      Sum other;
      memcpy(&other, words, sizeof other);
      total += other;
    }
    return total;
  }
#else
  bool strict = false;  // then nothing may count on the order of lanes

  template <class Body>
  void each(Index count, Body body) const {
    const auto all = static_cast<int>(count);
    for (int i = 0; i < all; ++i) body(strict ? all - 1 - i : i);
  }

  template <class Term>
  auto sum(Index count, Term term) const {
    using Sum = decltype(term(0));
    const auto all = static_cast<int>(count);
    const int busy = std::min(all, kLanes);
    if (busy <= 0) return Sum{};
    Sum totals[kLanes];
    for (int lane = 0; lane < busy; ++lane) totals[lane] = term(lane);
    int first = kLanes;
    for (; first + kLanes <= all; first += kLanes) {
      for (int lane = 0; lane < kLanes; ++lane) totals[lane] += term(first + lane);
    }
    for (int lane = 0; first + lane < all; ++lane) totals[lane] += term(first + lane);
    for (int step = 1; step < busy; step *= 2) {
      for (int lane = 0; lane + step < busy; lane += 2 * step) totals[lane] += totals[lane + step];
    }
    return totals[0];
  }

  template <class Term, class Emit>
  int scan(Index count, Term term, Emit emit) const {
    int total = 0;
    for (int i = 0; i < count; ++i) {
      const int own = term(i);
      emit(i, total, own);
      total += own;
    }
    return total;
  }

  static int take(int& counter) { return counter++; }
#endif

 public:
  template <class Body>
  CAIRN_TEAM void once(Body body) const {
    each(1, [&](int) { body(); });
  }

  // Sorts keys in the scratch, as a bitonic network. `count` is a power of two.
  template <class Key>
  CAIRN_TEAM void sort(Key* keys, int count) const {
#ifndef __CUDACC__
    if (!strict) return std::sort(keys, keys + count);
#endif
    for (int run = 2; run <= count; run *= 2) {
      for (int gap = run / 2; gap > 0; gap /= 2) {
        each(count / 2, [&](int pair) {
          const int low = 2 * pair - (pair & (gap - 1));
          const Key a = keys[low];
          const Key b = keys[low + gap];
          if ((a > b) != ((low & run) == 0)) return;
          keys[low] = b;
          keys[low + gap] = a;
        });
      }
    }
  }
};

}  // namespace cairn
