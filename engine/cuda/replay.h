#pragma once

#include "engine/cuda/handles.h"
#include "engine/device.h"

namespace cairn {

// A task as a CUDA graph. The first run calls it directly, so that the libraries load their kernels and make their
// allocations outside a capture. The second captures it, and from then on it is not called again.
class Replay {
 public:
  Replay(Task task, cudaStream_t stream) : task_(std::move(task)), stream_(stream) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  // Queued work may still need the plans that the task holds.
  ~Replay() { cudaStreamSynchronize(stream_); }

  void run();

 private:
  void capture();

  Task task_;
  cudaStream_t stream_;
  bool warm_ = false;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace cairn
