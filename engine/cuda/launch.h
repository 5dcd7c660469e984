#pragma once

// Runs the shared kernels on a GPU. Only nvcc reads this file, ahead of each folder's kernels.

#include "engine/cuda/check.h"
#include "engine/runtime/kernel.h"

namespace cairn {

template <class Kernel>
constexpr int lanes_of() {
  if constexpr (TeamKernel<Kernel>) {
    return Kernel::Team::kLanes;
  } else {
    return 1;
  }
}

// A team of several warps has a block to itself, as it uses the block's barrier.
template <class Kernel>
constexpr int kBlockThreads = lanes_of<Kernel>() > 32 ? lanes_of<Kernel>() : 256;

// How many blocks should share a multiprocessor, of which Turing's holds 1024 threads. Of a packed kernel's
// compilations, only that for bf16 is worth a limit on registers.
template <class Packs, class Kernel>
constexpr int blocks_at_once() {
  if constexpr (PackedKernel<Kernel> && !Packs::kAllBf16) {
    return 1;
  } else if constexpr (requires { Kernel::kRegisters; }) {
    return 65536 / Kernel::kRegisters / kBlockThreads<Kernel>;
  } else {
    return 1024 / kBlockThreads<Kernel>;
  }
}
template <class Packs, class Kernel>
constexpr int kBlocksAtOnce = blocks_at_once<Packs, Kernel>();

// As a grid constant, a kernel's arrays are indexed in place and not copied to each thread's local memory.
template <class Packs, class Kernel>
__global__ void __launch_bounds__(kBlockThreads<Kernel>, kBlocksAtOnce<Packs, Kernel>)
    run_items(const Work work, const __grid_constant__ Kernel kernel) {
  constexpr int kLanes = lanes_of<Kernel>();
  const Index thread = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (thread == 0 && work.mark.place != nullptr) *static_cast<volatile std::int32_t*>(work.mark.place) = work.mark.node;

  Index item = thread / kLanes;
  Packs packs{0, work.channels};
  if constexpr (PackedKernel<Kernel> && !kTakesWholeRows<Kernel>) {
    // Neighbouring threads take neighbouring packs, so their accesses coalesce.
    const Index slot = item;
    item = slot / (work.channels / Packs::kWidth);
    packs.first = slot * Packs::kWidth - item * work.channels;
    packs.last = packs.first + Packs::kWidth;
  }
  if (item >= work.items()) return;
  if constexpr (TeamKernel<Kernel>) {
    __shared__ typename Kernel::Team::Scratch scratch[kBlockThreads<Kernel> / kLanes];
    run_item(kernel, item, packs, typename Kernel::Team{scratch[threadIdx.x / kLanes]});
  } else {
    run_item(kernel, item, packs);
  }
}

// The grid covers the capacity, since the count is known only on the device.
template <class Kernel>
void launch_cuda(void* stream, const Work& work, const Kernel& kernel) {
  constexpr int kLanes = lanes_of<Kernel>();
  Index threads = work.rows.capacity * work.per_row * kLanes;
  constexpr bool kOnePack = !kTakesWholeRows<Kernel>;
  auto* entry = run_items<PackRange<1, Access::any, kOnePack>, Kernel>;
  if constexpr (PackedKernel<Kernel>) {
    // Eight channels are one 16-byte access in bf16, and two in f32.
    const bool wide = work.channels % 8 == 0;
    if (wide) {
      entry = work.access == Access::bf16 ? run_items<PackRange<8, Access::bf16, kOnePack>, Kernel>
                                          : run_items<PackRange<8, Access::any, kOnePack>, Kernel>;
    }
    if (kOnePack) threads *= wide ? work.channels / 8 : work.channels;
  }
  if (threads == 0) return;

  // A small launch goes a warp to a block, to reach as many multiprocessors as it can.
  const unsigned block = threads < 128 * kBlockThreads<Kernel> ? std::max(kLanes, 32) : kBlockThreads<Kernel>;
  void* arguments[] = {const_cast<Work*>(&work), const_cast<Kernel*>(&kernel)};
  CAIRN_CUDA_CALL(cudaLaunchKernel, entry, dim3(static_cast<unsigned>(ceil_div(threads, block))), dim3(block),
                  arguments, 0, static_cast<cudaStream_t>(stream));
}

}  // namespace cairn
