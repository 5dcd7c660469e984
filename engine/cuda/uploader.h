#pragma once

#include <array>
#include <cstddef>

#include "engine/cuda/handles.h"

namespace cairn {

// Copies to the device without waiting for the queue. Bytes go to a pinned slot, cross the bus on a second stream while
// earlier work runs, and move to their place when the queue gets there. The host waits only when every slot is in use.
class Uploader {
 public:
  explicit Uploader(cudaStream_t queue);

  void upload(std::byte* to, const std::byte* from, std::size_t bytes);

 private:
  static constexpr std::size_t kSlots = 128;  // two steps of 16 images
  static constexpr std::size_t kSlotBytes = std::size_t{1} << 20;

  cudaStream_t queue_;
  CudaStream bus_ = make_stream();
  Owned<void*, cudaFreeHost> pinned_;
  Owned<void*, cudaFree> landing_;
  CudaEvent landed_ = make_event();
  std::array<CudaEvent, kSlots> vacated_;
  std::size_t next_ = 0;
};

}  // namespace cairn
