#pragma once

// A kernel is a function object that both devices run, in one of two forms:
//
//   void operator()(Index item) const;
//   template <int W> void operator()(Index item, Packs<W> packs) const;
//
// Work items run in any order, and no two write the same element. A packed kernel that sums over its channels declares
// `static constexpr bool kWholeRows = true`, and then gets every pack of its row on a GPU too.

#include <type_traits>

#include "engine/checked.h"
#include "engine/pack.h"

namespace cairn {

// The work items of a launch: `per_row` of them for each live row.
struct Work {
  Count rows;
  Index per_row = 1;
  Index channels = 0;  // of a packed kernel

  CAIRN_SHARED Index items() const { return *rows * per_row; }
};

template <class Kernel>
concept PackedKernel = !requires(const Kernel& kernel) { kernel(Index{}); };

template <class Kernel>
constexpr bool kTakesWholeRows = requires { requires Kernel::kWholeRows; };

// Defined in engine/cuda/launch.h, and instantiated by CAIRN_CUDA_KERNEL.
template <class Kernel>
void launch_cuda(void* stream, const Work& work, const Kernel& kernel);

}  // namespace cairn

// Each *_kernels.h names its kernels with this, inside namespace cairn, so that nvcc compiles them.
#ifdef __CUDACC__
#include "engine/cuda/launch.h"
#define CAIRN_CUDA_KERNEL(...) template void launch_cuda(void*, const Work&, const __VA_ARGS__&)
#else
#define CAIRN_CUDA_KERNEL(...) static_assert(std::is_trivially_copyable_v<__VA_ARGS__>)
#endif
