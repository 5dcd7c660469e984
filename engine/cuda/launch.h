#pragma once

// Runs the shared kernels on a GPU. Only nvcc reads this file, through engine/kernel.h.

#include "engine/cuda/check.h"

namespace cairn {

constexpr int kBlockThreads = 256;

// As a grid constant, a kernel's arrays are indexed in place and not copied to each thread's local memory.
// The bound of one block for each multiprocessor keeps ptxas from spilling registers to fit more.
template <class Kernel>
__global__ void __launch_bounds__(kBlockThreads, 1) run_items(const Work work, const __grid_constant__ Kernel kernel) {
  const Index item = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (item < work.items()) kernel(item);
}

// Neighbouring threads take neighbouring packs, so their accesses coalesce.
template <int W, class Kernel>
__global__ void __launch_bounds__(kBlockThreads, 1) run_packs(const Work work, const __grid_constant__ Kernel kernel) {
  const Index thread = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if constexpr (kTakesWholeRows<Kernel>) {
    if (thread < work.items()) kernel(thread, Packs<W>{0, work.channels});
  } else {
    const Index packs = work.channels / W;
    const Index item = thread / packs;
    const Index first = (thread - item * packs) * W;
    if (item < work.items()) kernel(item, Packs<W>{first, first + W});
  }
}

// The grid covers the capacity, since the count is known only on the device.
template <class Kernel>
void launch_cuda(void* stream, const Work& work, const Kernel& kernel) {
  Index threads = work.rows.capacity * work.per_row;
  void (*entry)(Work, Kernel) = nullptr;
  if constexpr (PackedKernel<Kernel>) {
    // Eight channels are one 16-byte access in bf16, and two in f32.
    const bool wide = work.channels % 8 == 0;
    entry = wide ? run_packs<8, Kernel> : run_packs<1, Kernel>;
    if (!kTakesWholeRows<Kernel>) threads *= wide ? work.channels / 8 : work.channels;
  } else {
    entry = run_items<Kernel>;
  }
  if (threads == 0) return;

  // A small launch goes a warp to a block, to reach as many multiprocessors as it can.
  const unsigned block = threads < 128 * kBlockThreads ? 32 : kBlockThreads;
  void* arguments[] = {const_cast<Work*>(&work), const_cast<Kernel*>(&kernel)};
  CAIRN_CUDA_CALL(cudaLaunchKernel, entry, dim3(static_cast<unsigned>(ceil_div(threads, block))), dim3(block),
                  arguments, 0, static_cast<cudaStream_t>(stream));
}

}  // namespace cairn
