#pragma once

#include <functional>

#include "engine/kernel.h"

namespace cairn {

// Calls `body(begin, end)` on OpenMP's threads, for ranges that cover [0, items) once.
void parallel_for(Index items, const std::function<void(Index, Index)>& body);

// A part of a launch: the work items [begin, end), and the channels [first, last) of each.
struct WorkSlice {
  Index begin;
  Index end;
  Index first;
  Index last;
};

// Decides in what slices and order a launch runs. It is what Device::stream() points to on a CPU.
class CpuQueue {
 public:
  using Body = std::function<void(WorkSlice)>;

  virtual ~CpuQueue() = default;
  // A row may be cut at multiples of `pack` channels, or not at all where that is 0.
  virtual void launch(const Work& work, Index pack, const Body& body) = 0;
};

// Each of these inlines the whole kernel, and so compiles it for one instruction set.
template <int W, class Kernel>
[[gnu::target("avx2,fma,bmi2"), gnu::flatten]] void run_avx2(Kernel kernel, WorkSlice slice) {
  for (Index item = slice.begin; item < slice.end; ++item) {
    if constexpr (PackedKernel<Kernel>) {
      kernel(item, Packs<W>{slice.first, slice.last});
    } else {
      kernel(item);
    }
  }
}

// Only ever on whole rows.
template <class Kernel>
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,fma,bmi2"), gnu::flatten]] void run_avx512(Kernel kernel,
                                                                                             WorkSlice slice) {
  for (Index item = slice.begin; item < slice.end; ++item) kernel(item, Packs<16>{0, slice.last});
}

// Runs with the widest pack that the processor has and that divides the channels.
template <class Kernel>
void launch_cpu(void* queue, bool avx512, const Work& work, const Kernel& kernel) {
  auto* run = run_avx2<1, Kernel>;
  Index pack = 0;
  if constexpr (PackedKernel<Kernel>) {
    pack = work.channels % 8 == 0 ? 8 : 1;
    if (pack == 8) run = run_avx2<8, Kernel>;
    const bool wide = work.channels % 16 == 0 && avx512;
    if (wide) run = run_avx512<Kernel>;
    if (wide || kTakesWholeRows<Kernel>) pack = 0;
  }
  static_cast<CpuQueue*>(queue)->launch(work, pack, [&](WorkSlice slice) { run(kernel, slice); });
}

}  // namespace cairn
