#pragma once

#include <cstdint>

// Marks a function that both the CPU and the GPU run.
#ifdef __CUDACC__
#define CAIRN_SHARED __host__ __device__
#else
#define CAIRN_SHARED
#endif

namespace cairn {

using Index = std::int64_t;

CAIRN_SHARED constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
CAIRN_SHARED constexpr Index round_up(Index value, Index multiple) { return ceil_div(value, multiple) * multiple; }

}  // namespace cairn
