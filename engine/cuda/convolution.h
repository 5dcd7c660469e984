#pragma once

#include "engine/cuda/cudnn.h"
#include "engine/cuda/product.h"

namespace cairn {

// Turns a Convolution into library calls over the whole capacity, and kernels for what they leave undone.
class CudaConvolutions {
 public:
  explicit CudaConvolutions(const Queue& queue);

  Task bind(const Convolution& convolution);

 private:
  enum class Relu { apart, fused };
  using Library = Task (CudaConvolutions::*)(Convolution, Relu);

  // Each does the whole convolution. The first gives an empty task where it cannot.
  Task on_cublas(Convolution c, Relu relu);
  Task on_cudnn(Convolution c, Relu relu);
  Task with_sound_relu(const Convolution& c, Library library);

  Queue queue_;
  CublasHandle cublas_;
  CudnnHandle cudnn_;
  CudnnPlanner planner_;
  Owned<void*, cudaFree> nans_;  // in f32 and in bf16
};

}  // namespace cairn
