#pragma once

#include <any>
#include <memory>
#include <utility>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/runtime/cpu_launch.h"
#include "engine/runtime/device.h"
#include "engine/runtime/epilogue_kernels.h"

namespace cairn {

class Program;

template <class Kernel>
Command bind_kernel(const Device& device, const Work& work, const Kernel& kernel) {
#ifdef CAIRN_HAS_CUDA
  if (device.target() == Target::cuda) return [=, stream = device.stream()] { launch_cuda(stream, work, kernel); };
#endif
  return [=, queue = device.stream(), target = device.target()] { launch_cpu(queue, target, work, kernel); };
}

// What a node sees while it turns itself into commands on fixed addresses.
class Binder {
 public:
  Binder(const Program& program, int node, std::vector<Command>& commands);

  // The address of one of the node's own tensors, or null for an unset one.
  template <class T = float>
  T* data(const Tensor& tensor) const {
    return reinterpret_cast<T*>(address(tensor.value));
  }
  Floats floats(const Tensor& tensor) const {
    if (tensor && tensor.dtype != DType::bf16) access_ = Access::any;
    return {address(tensor.value), tensor.dtype == DType::bf16};
  }
  std::int32_t* ints(const Tensor& tensor) const { return data<std::int32_t>(tensor); }

  bool is_like_gpu() const { return device_.is_like_gpu(); }
  Guard guard() const { return guard_; }
  Indices indices(const Tensor& tensor, Index limit) const { return {ints(tensor), limit, guard_}; }
  Count counts(const Tensor& tensor, Index capacity) const { return {ints(tensor), capacity, guard_}; }
  Finite finite(const Tensor& tensor) const { return {data(tensor), guard_}; }
  Count live_rows(const Tensor& tensor) const { return counts({tensor.count}, tensor[0]); }
  BoundEpilogue epilogue() const {
    return {floats(node_.epilogue.addend), floats(node_.epilogue.gate), node_.epilogue.relu};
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
    commands_.push_back(bind_kernel(device_, completed(work), kernel));
  }

  // For a packed kernel that depends on no other of the node, so that all can share a launch.
  template <class Kernel>
  void launch_together(const Work& work, const Kernel& kernel) {
    using Shared = Several<Kernel>;
    if (!is_like_gpu() || work.rows.data != nullptr || work.channels % Shared::kChannels != 0)
      return launch(work, kernel);
    const auto* open = std::any_cast<std::shared_ptr<Shared>>(&shared_launch_);
    if (open == nullptr || (*open)->count == Shared::kMost) {
      open = &shared_launch_.emplace<std::shared_ptr<Shared>>(std::make_shared<Shared>());
      commands_.emplace_back([&device = device_, all = *open, mark = std::exchange(mark_, {})] {
        bind_kernel(device, {{.capacity = all->starts[all->count]}, 1, Shared::kChannels, Access::any, mark}, *all)();
      });
    }
    (*open)->add(work, kernel);
  }

  void call(const Convolution& convolution) {
    if (mark_.place != nullptr) commands_.push_back(device_.bind(std::exchange(mark_, {})));
    commands_.push_back(device_.bind(convolution));
  }

 private:
  std::byte* address(ValueId value) const;
  Work completed(Work work) {
    work.access = access_;
    work.mark = std::exchange(mark_, {});
    return work;
  }

  const Program& program_;
  const Node& node_;
  Device& device_;
  Guard guard_;
  std::vector<Command>& commands_;
  Mark mark_;                             // until the node's first command has it
  mutable Access access_ = Access::bf16;  // that fits all the Floats given out so far
  std::any shared_launch_;
};

}  // namespace cairn
