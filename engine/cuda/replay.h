#pragma once

#include <vector>

#include "engine/cuda/handles.h"
#include "engine/device.h"

namespace cairn {

// Tasks as a CUDA graph. The first run calls them directly, so that the libraries load their kernels and make their
// allocations outside a capture. The second captures them, and from then on they are not called again.
class Replay {
 public:
  Replay(std::vector<Task> tasks, cudaStream_t stream) : tasks_(std::move(tasks)), stream_(stream) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  // Queued work may still need the plans that the tasks hold.
  ~Replay() { cudaStreamSynchronize(stream_); }

  void run();

 private:
  void capture();

  std::vector<Task> tasks_;
  cudaStream_t stream_;
  bool warm_ = false;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace cairn
