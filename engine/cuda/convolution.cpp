#include "engine/cuda/convolution.h"

#include <cmath>
#include <stdexcept>

#include "engine/cuda/library_kernels.h"
#include "engine/epilogue_kernels.h"

namespace cairn {
namespace {

constexpr std::size_t kNanBytes = std::size_t{1} << 20;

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

// Whether every channel of the result's first pixel is NaN, once the queue's work is done.
bool starts_with_nans(const Convolution& c, cudaStream_t stream) {
  std::vector<std::byte> pixel(c.out_channels * size_of(c.dtype));
  CAIRN_CUDA_CALL(cudaMemcpyAsync, pixel.data(), c.y, pixel.size(), cudaMemcpyDeviceToHost, stream);
  CAIRN_CUDA_CALL(cudaStreamSynchronize, stream);
  const Reals values{pixel.data(), c.dtype == DType::bf16};
  for (Index channel = 0; channel < c.out_channels; ++channel) {
    if (!std::isnan(values[channel])) return false;
  }
  return true;
}

}  // namespace

CudaConvolutions::CudaConvolutions(const Queue& queue)
    : queue_(queue), cublas_(open_cublas()), cudnn_(open_cudnn(queue.stream)), planner_(cudnn_.get()) {
  void* memory = nullptr;
  CAIRN_CUDA_CALL(cudaMalloc, &memory, kNanBytes);
  nans_.reset(memory);
  CAIRN_CUDA_CALL(cudaMemsetAsync, memory, 0xFF, kNanBytes, queue.stream);
}

Task CudaConvolutions::bind(const Convolution& convolution) {
  const Convolution& c = convolution;
  for (const void* address : {c.x, c.w, c.y, c.bias, c.addend, c.gate}) {
    if (reinterpret_cast<std::uintptr_t>(address) % Queue::kTensorAlignment != 0) {
      throw std::logic_error("a convolution's tensor is not aligned");
    }
  }

  if (suits_cublas(c)) {
    if (Task product = with_sound_relu(c, &CudaConvolutions::on_cublas)) return product;
  }
  std::vector<Task> tasks;
  for (const Convolution& part : planner_.split(c)) tasks.push_back(with_sound_relu(part, &CudaConvolutions::on_cudnn));
  return in_order(std::move(tasks));
}

Task CudaConvolutions::on_cublas(Convolution c, Relu relu) {
  Convolution call = c;
  call.relu = relu == Relu::fused;
  Task product = bind_product(cublas_.get(), call, queue_);
  if (!product) return {};
  c.bias = c.addend = nullptr;
  if (call.relu) c.relu = false;
  return with_epilogue(std::move(product), c, queue_.stream);
}

Task CudaConvolutions::on_cudnn(Convolution c, Relu relu) {
  Convolution call = c;
  call.relu = relu == Relu::fused;
  const auto plan = planner_.plan(call);
  if (plan->adds_bias) c.bias = nullptr;
  if (plan->adds_addend) c.addend = nullptr;
  if (plan->applies_relu) c.relu = false;
  return with_epilogue(planner_.bind(plan, call, queue_), c, queue_.stream);
}

// Neither library promises that its ReLU passes NaN on, and a second pass costs as much as a small convolution. So a
// task's first run, which is never captured, tries the fused call with a bias of NaN. The answer depends on the kernel
// alone, and the result's place is about to be overwritten anyway.
Task CudaConvolutions::with_sound_relu(const Convolution& c, Library library) {
  Task apart = (this->*library)(c, Relu::apart);
  if (!apart || !c.relu || c.bias == nullptr || c.out_channels * size_of(c.dtype) > kNanBytes) return apart;
  Convolution spoilt = c;
  spoilt.bias = nans_.get();
  const Task probe = (this->*library)(spoilt, Relu::fused);
  const Task fused = (this->*library)(c, Relu::fused);
  if (!probe || !fused) return apart;

  return [=, stream = queue_.stream, passes = std::make_shared<std::optional<bool>>()] {
    if (!passes->has_value()) {
      probe();
      *passes = starts_with_nans(c, stream);
    }
    (passes->value() ? fused : apart)();
  };
}

}  // namespace cairn
