#include "engine/cuda/convolution.h"

#include <stdexcept>

#include "engine/cuda/library_kernels.h"
#include "engine/epilogue_kernels.h"

namespace cairn {
namespace {

// Tensor cores want bf16 channels in eights. cuDNN pads other counts in its workspace, and cuBLASLt does not.
bool suits_cublas(const Convolution& c) {
  return c.window == 1 && c.stride == 1 &&
         (c.dtype == DType::f32 || (c.in_channels % 8 == 0 && c.out_channels % 8 == 0));
}

template <class Kernel>
Task followed_by(Task first, cudaStream_t stream, Index items, Index channels, const Kernel& kernel) {
  return [=, first = std::move(first)] {
    first();
    launch_cuda(stream, {{.capacity = items}, 1, channels}, kernel);
  };
}

// Follows the library's call with whatever is still set in `rest`.
Task with_epilogue(Task call, const Convolution& rest, cudaStream_t stream) {
  const auto reals = [&](void* data) { return Reals{static_cast<std::byte*>(data), rest.dtype == DType::bf16}; };
  if (rest.pass == Convolution::Pass::weight_gradient) {
    if (rest.count == nullptr) return call;
    const Index filter_size = rest.window * rest.window * rest.in_channels;
    return followed_by(std::move(call), stream, rest.out_channels, filter_size,
                       ClearEmptySum{rest.count, reals(rest.w), filter_size});
  }
  if (rest.bias == nullptr && rest.addend == nullptr && !rest.relu && rest.gate == nullptr) return call;
  const bool forward = rest.pass == Convolution::Pass::forward;
  const Reals result = reals(forward ? rest.y : rest.x);
  const Index pixels = rest.batch * (forward ? rest.out_height() * rest.out_width() : rest.height * rest.width);
  const Index channels = forward ? rest.out_channels : rest.in_channels;
  const BoundEpilogue epilogue{.addend = reals(rest.addend), .gate = reals(rest.gate), .relu = rest.relu};
  return followed_by(std::move(call), stream, pixels, channels,
                     ApplyEpilogue{result, reals(rest.bias), epilogue, result, channels});
}

}  // namespace

Task CudaConvolutions::bind(const Convolution& convolution) {
  const Convolution& c = convolution;
  for (const void* address : {c.x, c.w, c.y, c.bias, c.addend, c.gate}) {
    if (reinterpret_cast<std::uintptr_t>(address) % Queue::kTensorAlignment != 0) {
      throw std::logic_error("a convolution's tensor is not aligned");
    }
  }

  if (Task product = suits_cublas(c) ? bind_product(cublas_.get(), c, queue_) : Task()) {
    Convolution rest = c;
    rest.bias = rest.addend = nullptr;
    return with_epilogue(std::move(product), rest, queue_.stream);
  }

  std::vector<Task> tasks;
  for (Convolution part : planner_.split(c)) {
    const auto plan = planner_.plan(part);
    Task call = planner_.bind(plan, part, queue_);
    if (plan->adds_bias) part.bias = nullptr;
    if (plan->adds_addend) part.addend = nullptr;
    tasks.push_back(with_epilogue(std::move(call), part, queue_.stream));
  }
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

}  // namespace cairn
