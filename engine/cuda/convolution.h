#pragma once

#include "engine/cuda/cudnn.h"
#include "engine/cuda/product.h"

namespace cairn {

// Turns a Convolution into library calls over the whole capacity, and kernels for what they leave undone.
class CudaConvolutions {
 public:
  explicit CudaConvolutions(const Queue& queue)
      : queue_(queue), cublas_(open_cublas()), cudnn_(open_cudnn(queue.stream)), planner_(cudnn_.get()) {}

  Task bind(const Convolution& convolution);

 private:
  Queue queue_;
  CublasHandle cublas_;
  CudnnHandle cudnn_;
  CudnnPlanner planner_;
};

}  // namespace cairn
