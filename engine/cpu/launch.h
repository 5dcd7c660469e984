#pragma once

#include <functional>

#include "engine/kernel.h"

namespace cairn {

// Calls `body(begin, end)` on OpenMP's threads, for ranges that cover [0, items) once.
void parallel_for(Index items, const std::function<void(Index, Index)>& body);

// Each of these inlines the whole kernel, and so compiles it for one instruction set.
template <int W, class Kernel>
[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] void run_avx2(Kernel kernel, Index begin, Index end, Index channels) {
  for (Index item = begin; item < end; ++item) {
    if constexpr (PackedKernel<Kernel>) {
      kernel(item, Packs<W>{0, channels});
    } else {
      kernel(item);
    }
  }
}

template <class Kernel>
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,fma,bmi2"), gnu::flatten]] void run_avx512(Kernel kernel, Index begin,
                                                                                             Index end,
                                                                                             Index channels) {
  for (Index item = begin; item < end; ++item) kernel(item, Packs<16>{0, channels});
}

// Runs with the widest pack that the processor has and that divides the channels.
template <class Kernel>
void launch_cpu(bool avx512, const Work& work, const Kernel& kernel) {
  auto* run = run_avx2<1, Kernel>;
  if constexpr (PackedKernel<Kernel>) {
    if (work.channels % 8 == 0) run = run_avx2<8, Kernel>;
    if (work.channels % 16 == 0 && avx512) run = run_avx512<Kernel>;
  }
  parallel_for(work.items(), [&](Index begin, Index end) { run(kernel, begin, end, work.channels); });
}

}  // namespace cairn
