#pragma once

// A kernel is a function object that both devices run, in one of these forms:
//
//   void operator()(Index item) const;
//   template <class Packs> void operator()(Index item, Packs packs) const;
//
// Work items run in any order, and no two write the same element. A kernel may also declare:
//
//   using Team = TeamOf<...>;                 Each item has several lanes, and the team is the last argument.
//   static constexpr bool kWholeRows = true;  An item gets every pack of its row on a GPU too, to sum over them.
//   static constexpr int kRegisters = ...;    A GPU's thread may use this many, where 64 would spill.

#include <type_traits>

#include "engine/runtime/checked.h"
#include "engine/runtime/device.h"
#include "engine/runtime/team.h"

namespace cairn {

// The work items of a launch: `per_row` of them for each live row.
struct Work {
  Count rows;
  Index per_row = 1;
  Index channels = 0;           // of a packed kernel
  Access access = Access::any;  // or bf16
  Mark mark;                    // which it leaves as it begins

  CAIRN_SHARED Index items() const { return *rows * per_row; }
};

template <class Kernel>
concept TeamKernel = requires { typename Kernel::Team; };

template <class Kernel>
concept PackedKernel = !requires { &Kernel::operator(); };  // only a template has no address

template <class Kernel>
constexpr bool kTakesWholeRows = requires { requires Kernel::kWholeRows; };

// Defined in engine/cuda/launch.h, and instantiated by CAIRN_CUDA_KERNEL.
template <class Kernel>
void launch_cuda(void* stream, const Work& work, const Kernel& kernel);

// Runs one work item, with the arguments that the kernel's form takes.
template <class Kernel, class Packs, class... Team>
CAIRN_TEAM void run_item(const Kernel& kernel, Index item, Packs packs, Team... team) {
  if constexpr (PackedKernel<Kernel>) {
    kernel(item, packs, team...);
  } else {
    kernel(item, team...);
  }
}

// Launches of one packed kernel that do not depend on each other, as one launch. Item: a pack of one of their items.
template <class Kernel>
struct Several {
  static constexpr int kMost = 32;
  static constexpr int kChannels = 8;
  std::array<Kernel, kMost> kernels;
  std::array<int, kMost> packs_per_item;
  std::array<Index, kMost + 1> starts;
  int count;

  void add(const Work& work, const Kernel& kernel) {
    kernels[count] = kernel;
    packs_per_item[count] = static_cast<int>(work.channels / kChannels);
    starts[count + 1] = starts[count] + work.items() * packs_per_item[count];
    ++count;
  }

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs) const {
    int part = 0;
    for (int step = kMost / 2; step > 0; step /= 2) {
      if (part + step < count && starts[part + step] <= item) part += step;
    }
    const Index own = (item - starts[part]) / packs_per_item[part];
    const Index first = (item - starts[part] - own * packs_per_item[part]) * kChannels;
    kernels[part](own, Packs{first, first + kChannels});
  }
};

}  // namespace cairn

// Each *_kernels.h names its kernels with this, inside namespace cairn, so that nvcc compiles them.
#ifdef __CUDACC__
#define CAIRN_CUDA_KERNEL(...) template void launch_cuda(void*, const Work&, const __VA_ARGS__&)
#else
#define CAIRN_CUDA_KERNEL(...) static_assert(std::is_trivially_copyable_v<__VA_ARGS__>)
#endif
