#include "engine/cuda/replay.h"

#include <exception>

namespace cairn {

CudaGraph capture(const Command& command, cudaStream_t stream) {
  // The other modes would forbid what a library does on a kernel's first use, such as loading it.
  CAIRN_CUDA_CALL(cudaStreamBeginCapture, stream, cudaStreamCaptureModeRelaxed);
  std::exception_ptr failure;
  try {
    command();
  } catch (...) {
    failure = std::current_exception();  // the stream is of no use until its capture has ended
  }
  CudaGraph captured;
  const cudaError_t ended = cudaStreamEndCapture(stream, std::out_ptr(captured));
  if (failure) {
    cudaGetLastError();
    std::rethrow_exception(failure);
  }
  check_cuda(ended, "cudaStreamEndCapture");
  return captured;
}

Replay::Replay(Command command, cudaStream_t stream) : command_(std::move(command)), stream_(stream) {
  const CudaGraph graph = capture(command_, stream);
  CAIRN_CUDA_CALL(cudaGraphInstantiate, std::out_ptr(graph_), graph.get(), 0);
}

}  // namespace cairn
