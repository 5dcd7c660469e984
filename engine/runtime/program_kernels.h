#pragma once

#include <chrono>

#include "engine/runtime/kernel.h"

namespace cairn {

// Takes the time before a node or after the last, and leaves the whole position. One item.
struct MarkNode {
  const std::int32_t* run;  // [3]
  std::int32_t node;
  std::int32_t* heartbeat;  // a Position
  std::uint64_t* times;

  CAIRN_SHARED void operator()(Index) const {
#ifdef __CUDA_ARCH__
    // One write crosses the bus.
    *reinterpret_cast<int4*>(heartbeat) = {run[0], run[1], run[2], node};
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(times[node]));
#else
    for (int i = 0; i < 3; ++i) heartbeat[i] = run[i];
    heartbeat[3] = node;
    times[node] = std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
  }
};
CAIRN_CUDA_KERNEL(MarkNode);

}  // namespace cairn
