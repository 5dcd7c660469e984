#pragma once

#include <cstring>
#include <functional>

#include "engine/runtime/kernel.h"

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

template <int W, Access kAccess = Access::any, class Kernel>
void run_slice(const Kernel& kernel, WorkSlice slice) {
  const PackRange<W, kAccess> packs{slice.first, slice.last};
  for (Index item = slice.begin; item < slice.end; ++item) {
    if constexpr (TeamKernel<Kernel>) {
      constexpr bool kStrict = kAccess == Access::strict;
      typename Kernel::Team::Scratch scratch;
      if constexpr (kStrict) std::memset(&scratch, 0x7F, sizeof scratch);
      run_item(kernel, item, packs, typename Kernel::Team{scratch, kStrict});
    } else {
      run_item(kernel, item, packs);
    }
  }
}

#ifdef __x86_64__
#define CAIRN_INSTRUCTIONS(list) gnu::target(list), gnu::flatten
#else
#define CAIRN_INSTRUCTIONS(list) gnu::flatten  // every aarch64 has NEON
#endif

// Each of these inlines the whole kernel, and so compiles it for one instruction set.
template <int W, class Kernel>
[[CAIRN_INSTRUCTIONS("avx2,fma,bmi2")]] void run_avx2(Kernel kernel, WorkSlice slice) {
  run_slice<W>(kernel, slice);
}

// Only ever on whole rows.
template <class Kernel>
[[CAIRN_INSTRUCTIONS("avx512f,avx512dq,avx512vl,avx512bw,fma,bmi2")]] void run_avx512(Kernel kernel, WorkSlice slice) {
  run_slice<16>(kernel, {slice.begin, slice.end, 0, slice.last});
}

// Runs with the widest pack that the processor has and that divides the channels.
template <class Kernel>
void launch_cpu(void* queue, Target target, const Work& work, const Kernel& kernel) {
  const auto launch = [&](Index pack, auto run) {
    static_cast<CpuQueue*>(queue)->launch(work, kTakesWholeRows<Kernel> ? 0 : pack,
                                          [&](WorkSlice slice) { run(kernel, slice); });
  };
  [[maybe_unused]] const bool strict = target == Target::strict;
  if constexpr (PackedKernel<Kernel>) {
    if (work.channels % 8 != 0) return launch(1, run_avx2<1, Kernel>);
    if (strict) return launch(8, run_slice<8, Access::strict, Kernel>);
    if (work.channels % 16 == 0 && target == Target::avx512) return launch(0, run_avx512<Kernel>);
    launch(8, run_avx2<8, Kernel>);
  } else {
    if constexpr (TeamKernel<Kernel>) {
      if (strict) return launch(0, run_slice<1, Access::strict, Kernel>);
    }
    launch(0, run_avx2<1, Kernel>);
  }
}

}  // namespace cairn
