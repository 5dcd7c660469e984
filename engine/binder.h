#pragma once

#include <vector>

#include "engine/cpu/launch.h"
#include "engine/device.h"
#include "engine/epilogue_kernels.h"
#include "engine/graph.h"

namespace cairn {

class Program;

template <class Kernel>
Task bind_kernel(const Device& device, const Work& work, const Kernel& kernel) {
#ifdef CAIRN_HAS_CUDA
  if (device.target() == Target::cuda) return [=, stream = device.stream()] { launch_cuda(stream, work, kernel); };
#endif
  return [=, queue = device.stream(), avx512 = device.target() == Target::avx512] {
    launch_cpu(queue, avx512, work, kernel);
  };
}

// What a node sees while it turns itself into tasks on fixed addresses.
class Binder {
 public:
  Binder(const Program& program, int node, std::vector<Task>& tasks);

  // The address of one of the node's own tensors, or null for an unset one.
  template <class T = float>
  T* data(const Tensor& tensor) const {
    return reinterpret_cast<T*>(address(tensor.value));
  }
  Reals reals(const Tensor& tensor) const { return {address(tensor.value), tensor.dtype == DType::bf16}; }
  std::int32_t* ints(const Tensor& tensor) const { return data<std::int32_t>(tensor); }

  // Whether work items should be many and small.
  bool is_like_gpu() const { return device_.target() == Target::cuda || device_.target() == Target::strict; }
  Guard guard() const { return guard_; }
  Indices indices(const Tensor& tensor, Index limit) const { return {ints(tensor), limit, guard_}; }
  Count counts(const Tensor& tensor, Index capacity) const { return {ints(tensor), capacity, guard_}; }
  Finite finite(const Tensor& tensor) const { return {data(tensor), guard_}; }
  Count live_rows(const Tensor& tensor) const { return counts({tensor.count}, tensor[0]); }
  BoundEpilogue epilogue() const {
    return {reals(node_.epilogue.addend), reals(node_.epilogue.gate), node_.epilogue.relu};
  }

  static Work items(Index items, Index channels = 0) { return {{.capacity = items}, 1, channels}; }
  Work rows(const Tensor& tensor, Index per_row = 1, Index channels = 0) const {
    return {live_rows(tensor), per_row, channels};
  }
  // One packed item for each live vector along the last axis.
  Work pixels(const Tensor& tensor) const {
    return tensor.shape.size() == 1 ? rows(tensor, 1, 1) : rows(tensor, tensor.row_size() / tensor[-1], tensor[-1]);
  }

  template <class Kernel>
  void launch(const Work& work, const Kernel& kernel) {
    tasks_.push_back(bind_kernel(device_, work, kernel));
  }

  template <class Problem>
  void call(const Problem& problem) {
    tasks_.push_back(device_.bind(problem));
  }

 private:
  std::byte* address(ValueId value) const;

  const Program& program_;
  const Node& node_;
  Device& device_;
  Guard guard_;
  std::vector<Task>& tasks_;
};

}  // namespace cairn
