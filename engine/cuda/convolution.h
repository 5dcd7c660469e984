#pragma once

#include "engine/cuda/cudnn.h"
#include "engine/cuda/product.h"

namespace cairn {

// Turns a Convolution into library calls, and kernels for what they leave undone.
class CudaConvolutions {
 public:
  explicit CudaConvolutions(const Queue& queue);

  Command bind(const Convolution& convolution);

 private:
  enum class Relu { apart, fused };
  using Library = LibraryCall (CudaConvolutions::*)(Convolution, Relu);

  Command on_all_rows(const Convolution& c);
  Command on_cells(const Convolution& c);
  Command with_sound_relu(const Convolution& c, Library library);
  // Each does the whole convolution. The first gives an empty command where it cannot.
  LibraryCall on_cublas(Convolution c, Relu relu);
  LibraryCall on_cudnn(Convolution c, Relu relu);

  Queue queue_;
  CublasHandle cublas_;
  CudnnHandle cudnn_;
  CudnnPlanner planner_;
  Owned<void*, cudaFree> nans_;                      // in f32 and in bf16
  std::map<std::array<Index, 8>, bool> passes_nan_;  // by the kind of a fused call
};

}  // namespace cairn
