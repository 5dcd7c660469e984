#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <cuda_runtime_api.h>

#include "engine/cuda/check.h"
#include "engine/runtime/device.h"

namespace cairn {

// Owns a handle of one of NVIDIA's C interfaces. A failure to destroy it is ignored: after a sticky error all fail.
template <class Handle, auto destroy>
struct Destroyer {
  void operator()(Handle handle) const { destroy(handle); }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle, destroy>>;

using CudaStream = Owned<cudaStream_t, cudaStreamDestroy>;
using CudaEvent = Owned<cudaEvent_t, cudaEventDestroy>;

enum class StreamPriority { urgent = -1, normal = 0 };  // CUDA clamps it to what the GPU has

// It does not synchronise with the legacy stream.
inline CudaStream make_stream(StreamPriority priority = StreamPriority::normal) {
  CudaStream stream;
  CAIRN_CUDA_CALL(cudaStreamCreateWithPriority, std::out_ptr(stream), cudaStreamNonBlocking,
                  std::to_underlying(priority));
  return stream;
}

inline CudaEvent make_event() {
  CudaEvent event;
  CAIRN_CUDA_CALL(cudaEventCreateWithFlags, std::out_ptr(event), cudaEventDisableTiming);
  return event;
}

// Where library calls run. They run one after another, so they share one workspace.
struct Queue {
  // The same on every GPU, so that free memory never decides which algorithm runs.
  static constexpr std::size_t kWorkspaceBytes = std::size_t{512} << 20;
  // What the libraries are told of every tensor's address.
  static constexpr int kTensorAlignment = 16;

  cudaStream_t stream = nullptr;
  std::byte* workspace = nullptr;
};

struct LibraryCall {
  Command command;
  Index algorithm = 0;  // the library's number for its family of kernels
};

}  // namespace cairn
