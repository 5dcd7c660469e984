#pragma once

#include <cstddef>
#include <future>
#include <memory>
#include <vector>

#include "engine/cuda/handles.h"

namespace cairn {

// Copies to the host without waiting for the queue, through pinned slots: a copy to other memory would block. There are
// as many slots as results were ever unclaimed at once.
class Downloader {
 public:
  explicit Downloader(cudaStream_t queue) : queue_(queue) {}

  std::future<std::vector<std::byte>> download(const void* from, std::size_t bytes);

 private:
  struct Slot {
    Owned<void*, cudaFreeHost> pinned;
    std::size_t bytes = 0;
    CudaEvent filled = make_event();
  };

  std::shared_ptr<Slot> free_slot(std::size_t bytes);

  cudaStream_t queue_;
  std::vector<std::shared_ptr<Slot>> slots_;  // each unclaimed result holds its own too
};

}  // namespace cairn
