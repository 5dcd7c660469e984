#include "engine/cuda/uploader.h"

#include <algorithm>
#include <cstring>

namespace cairn {

Uploader::Uploader(cudaStream_t queue) : queue_(queue) {
  void* memory = nullptr;
  CAIRN_CUDA_CALL(cudaMallocHost, &memory, kSlots * kSlotBytes);
  pinned_.reset(memory);
  CAIRN_CUDA_CALL(cudaMalloc, &memory, kSlots * kSlotBytes);
  landing_.reset(memory);
  for (CudaEvent& event : vacated_) event = make_event();
}

void Uploader::upload(std::byte* to, const std::byte* from, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += kSlotBytes) {
    const std::size_t part = std::min(kSlotBytes, bytes - done);
    const std::size_t slot = next_++ % kSlots;
    std::byte* pinned = static_cast<std::byte*>(pinned_.get()) + slot * kSlotBytes;
    std::byte* landing = static_cast<std::byte*>(landing_.get()) + slot * kSlotBytes;

    CAIRN_CUDA_CALL(cudaEventSynchronize, vacated_[slot].get());  // an event never recorded counts as passed
    std::memcpy(pinned, from + done, part);
    CAIRN_CUDA_CALL(cudaMemcpyAsync, landing, pinned, part, cudaMemcpyHostToDevice, bus_.get());
    // A wait refers to the event's latest record at the time of the call, so one event serves all slots.
    CAIRN_CUDA_CALL(cudaEventRecord, landed_.get(), bus_.get());
    CAIRN_CUDA_CALL(cudaStreamWaitEvent, queue_, landed_.get(), 0);
    CAIRN_CUDA_CALL(cudaMemcpyAsync, to + done, landing, part, cudaMemcpyDeviceToDevice, queue_);
    CAIRN_CUDA_CALL(cudaEventRecord, vacated_[slot].get(), queue_);
  }
}

}  // namespace cairn
