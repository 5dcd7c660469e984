#pragma once

#include "engine/cuda/handles.h"
#include "engine/runtime/device.h"

namespace cairn {

using CudaGraph = Owned<cudaGraph_t, cudaGraphDestroy>;

// What the command would queue on the stream.
CudaGraph capture(const Command& command, cudaStream_t stream);

// A command as a CUDA graph. The command runs once, to be captured.
class Replay {
 public:
  Replay(Command command, cudaStream_t stream);
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  // Queued work may still need the plans that the command holds.
  ~Replay() { cudaStreamSynchronize(stream_); }

  void run() const { CAIRN_CUDA_CALL(cudaGraphLaunch, graph_.get(), stream_); }

 private:
  Command command_;
  cudaStream_t stream_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace cairn
