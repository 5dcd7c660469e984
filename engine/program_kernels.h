#pragma once

#include <chrono>

#include "engine/kernel.h"

namespace cairn {

// Zeroes the rows past a tensor's count that a library call may read. Item: a row.
struct ClearDeadRows {
  Reals data;
  Count live;
  Index chunk;
  Index row_size;

  template <int W>
  CAIRN_SHARED void operator()(Index row, Packs<W> packs) const {
    const Index count = *live;
    if (row < count || row >= round_up(count, chunk)) return;
    for (const Index c : packs) packs.store(data + row * row_size + c, packs.zero());
  }
};
CAIRN_CUDA_KERNEL(ClearDeadRows);

// Runs before each node, and after the last. One item.
struct MarkNode {
  const std::int32_t* run;  // [3]
  std::int32_t node;
  std::int32_t* trail;  // a Position
  std::uint64_t* times;

  CAIRN_SHARED void operator()(Index) const {
#ifdef __CUDA_ARCH__
    // One write crosses the bus, and has reached the host before the node can fault.
    *reinterpret_cast<int4*>(trail) = {run[0], run[1], run[2], node};
    __threadfence_system();
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[node]));
#else
    for (int i = 0; i < 3; ++i) trail[i] = run[i];
    trail[3] = node;
    times[node] = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
  }
};
CAIRN_CUDA_KERNEL(MarkNode);

}  // namespace cairn
