#include "engine/cuda/replay.h"

#include <exception>

namespace cairn {

void Replay::run() {
  if (!warm_) {
    task_();
    warm_ = true;
    return;
  }
  if (!graph_) capture();
  CAIRN_CUDA_CALL(cudaGraphLaunch, graph_.get(), stream_);
}

void Replay::capture() {
  // The default mode would restrict other threads too.
  CAIRN_CUDA_CALL(cudaStreamBeginCapture, stream_, cudaStreamCaptureModeThreadLocal);
  std::exception_ptr failure;
  try {
    task_();
  } catch (...) {
    failure = std::current_exception();  // the stream is of no use until its capture has ended
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(stream_, &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> owned(captured);
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check_cuda(ended, "cudaStreamEndCapture");

  cudaGraphExec_t graph = nullptr;
  CAIRN_CUDA_CALL(cudaGraphInstantiate, &graph, captured, 0);
  graph_.reset(graph);
}

}  // namespace cairn
