#include "engine/cuda/downloader.h"

#include <algorithm>
#include <bit>

namespace cairn {

// A slot whose result was dropped may still be written to, but the queue keeps that copy before the next.
std::shared_ptr<Downloader::Slot> Downloader::free_slot(std::size_t bytes) {
  const auto found =
      std::ranges::find_if(slots_, [&](const auto& slot) { return slot.use_count() == 1 && slot->bytes >= bytes; });
  if (found != slots_.end()) return *found;

  const auto slot = std::make_shared<Slot>();
  slot->bytes = std::bit_ceil(bytes);
  void* memory = nullptr;
  CAIRN_CUDA_CALL(cudaMallocHost, &memory, slot->bytes);
  slot->pinned.reset(memory);
  return slots_.emplace_back(slot);
}

std::future<std::vector<std::byte>> Downloader::download(const void* from, std::size_t bytes) {
  const std::shared_ptr<Slot> slot = free_slot(bytes);
  if (bytes != 0) CAIRN_CUDA_CALL(cudaMemcpyAsync, slot->pinned.get(), from, bytes, cudaMemcpyDeviceToHost, queue_);
  CAIRN_CUDA_CALL(cudaEventRecord, slot->filled.get(), queue_);
  return std::async(std::launch::deferred, [slot, bytes] {
    CAIRN_CUDA_CALL(cudaEventSynchronize, slot->filled.get());
    const auto* first = static_cast<const std::byte*>(slot->pinned.get());
    return std::vector<std::byte>(first, first + bytes);
  });
}

}  // namespace cairn
