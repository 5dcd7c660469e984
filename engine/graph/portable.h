#pragma once

#include <bit>
#include <cstdint>

// Both mark a function that the CPU and the GPU run. One that calls on a team takes the second.
#ifdef __CUDACC__
#define CAIRN_SHARED __host__ __device__
#define CAIRN_TEAM __device__
#else
#define CAIRN_SHARED
#define CAIRN_TEAM
#endif

// Before a loop of few turns, which would only take more of a GPU's registers if it were unrolled.
#ifdef __CUDA_ARCH__
#define CAIRN_ROLLED _Pragma("unroll 1")
#else
#define CAIRN_ROLLED
#endif

namespace cairn {

using Index = std::int64_t;

CAIRN_SHARED constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
CAIRN_SHARED constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

// The place of the lowest bit that is set. One must be.
CAIRN_SHARED inline int lowest_bit(std::uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __ffsll(static_cast<long long>(bits)) - 1;
#else
  return std::countr_zero(bits);
#endif
}

}  // namespace cairn
