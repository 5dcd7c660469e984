#pragma once

#include <array>
#include <bitset>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <cudnn_graph.h>

#include "engine/cuda/handles.h"
#include "engine/runtime/device.h"

namespace cairn {

using CudnnHandle = Owned<cudnnHandle_t, cudnnDestroy>;
using CudnnDescriptor = Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor>;

CudnnHandle open_cudnn(cudaStream_t stream);

// How cuDNN runs a convolution. It never applies the gate, which it fuses only by compiling at run time.
struct CudnnPlan {
  bool adds_bias = false;
  bool adds_addend = false;
  bool applies_relu = false;  // which may turn NaN into 0
  std::bitset<64> notes;      // of the engine, by cudnnBackendNumericalNote_t
  Index engine = 0;
  std::size_t workspace_bytes = 0;
  bool cramped = false;                // a better engine wanted more workspace than there is
  std::vector<CudnnDescriptor> parts;  // all that `execution` was made from
  CudnnDescriptor execution;
};

// Chooses by rule: the first engine in the order of cuDNN's heuristics that is precompiled, deterministic, sums in
// fp32, does not round f32 to TF32, and fits the workspace. In bf16, those with tensor cores go first. Every plan
// is kept, for other shapes of image share some and a shape may come back.
class CudnnPlanner {
 public:
  explicit CudnnPlanner(cudnnHandle_t handle) : handle_(handle) {}
  // For a GPU that need not be here, from cuDNN's JSON description of it. Such plans cannot run.
  explicit CudnnPlanner(const std::string& card);

  // Of the addresses, it matters only whether the bias and the addend are set. Throws DeviceError if no engine will do.
  std::shared_ptr<const CudnnPlan> plan(const Convolution& convolution);

  // The same work on parts of the batch, halved until no part's plan is cramped. In f32 the only fast engine may want a
  // copy of both tensors. A weight gradient stays whole.
  std::vector<Convolution> split(const Convolution& convolution);

  Command bind(std::shared_ptr<const CudnnPlan> plan, const Convolution& convolution, const Queue& queue) const;

 private:
  std::optional<CudnnPlan> choose(const Convolution& convolution, bool bias, bool addend, bool relu) const;

  cudnnHandle_t handle_ = nullptr;
  CudnnDescriptor card_;  // in place of the handle
  std::map<std::array<Index, 12>, std::shared_ptr<const CudnnPlan>> plans_;
};

}  // namespace cairn
