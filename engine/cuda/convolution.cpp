#include "engine/cuda/convolution.h"

#include <cmath>
#include <stdexcept>

#include "engine/runtime/dead_rows_kernels.h"
#include "engine/runtime/epilogue_kernels.h"
#include "engine/runtime/stem_kernels.h"

namespace cairn {
namespace {

constexpr std::size_t kNanBytes = std::size_t{1} << 20;

// Tensor cores want bf16 channels in eights. cuDNN pads other counts in its workspace, and cuBLASLt does not.
bool suits_cublas(const Convolution& c) {
  return c.kernel_size == 1 && c.stride == 1 &&
         (c.dtype == DType::f32 || (c.in_channels % 8 == 0 && c.out_channels % 8 == 0));
}

template <class Kernel>
Command launching(cudaStream_t stream, Work work, const Kernel& kernel, DType dtype) {
  if (dtype == DType::bf16) work.access = Access::bf16;
  return [=] { launch_cuda(stream, work, kernel); };
}

// Follows the library's call with whatever is still set in `rest`.
Command with_epilogue(Command call, const Convolution& rest, cudaStream_t stream) {
  if (rest.bias == nullptr && rest.addend == nullptr && !rest.relu && rest.gate == nullptr) return call;
  const bool forward = rest.pass == Convolution::Pass::forward;
  const Floats result = rest.floats(forward ? rest.y : rest.x);
  const Index pixels = rest.batch * (forward ? rest.out_height() * rest.out_width() : rest.height * rest.width);
  const Index channels = forward ? rest.out_channels : rest.in_channels;
  const BoundEpilogue epilogue{.addend = rest.floats(rest.addend), .gate = rest.floats(rest.gate), .relu = rest.relu};
  return in_order({std::move(call),
                   launching(stream, {{.capacity = pixels}, 1, channels},
                             ApplyEpilogue{result, rest.floats(rest.bias), epilogue, result, channels}, rest.dtype)});
}

// Whether every channel of the result's first pixel is NaN, once the queue's work is done.
bool starts_with_nans(const Convolution& c, cudaStream_t stream) {
  std::vector<std::byte> pixel(c.out_channels * size_of(c.dtype));
  CAIRN_CUDA_CALL(cudaMemcpyAsync, pixel.data(), c.y, pixel.size(), cudaMemcpyDeviceToHost, stream);
  CAIRN_CUDA_CALL(cudaStreamSynchronize, stream);
  const Floats values = c.floats(pixel.data());
  for (Index channel = 0; channel < c.out_channels; ++channel) {
    if (!std::isnan(values[channel])) return false;
  }
  return true;
}

}  // namespace

CudaConvolutions::CudaConvolutions(const Queue& queue)
    : queue_(queue), cublas_(open_cublas()), cudnn_(open_cudnn(queue.stream)), planner_(cudnn_.get()) {
  CAIRN_CUDA_CALL(cudaMalloc, static_cast<void**>(std::out_ptr(nans_)), kNanBytes);
  CAIRN_CUDA_CALL(cudaMemsetAsync, nans_.get(), 0xFF, kNanBytes, queue.stream);
}

Command CudaConvolutions::bind(const Convolution& convolution) {
  const Convolution& c = convolution;
  for (const void* address : {c.x, c.w, c.y, c.bias, c.addend, c.gate}) {
    if (reinterpret_cast<std::uintptr_t>(address) % Queue::kTensorAlignment != 0) {
      throw std::logic_error("a convolution's tensor is not aligned");
    }
  }

  if (c.count == nullptr || c.pass != Convolution::Pass::weight_gradient) return on_all_rows(c);
  const auto clear = ClearDeadRows::of(c);
  return in_order({launching(queue_.stream, clear.work(), clear, c.dtype), on_all_rows(c)});
}

Command CudaConvolutions::on_all_rows(const Convolution& c) {
  if (suits_cublas(c)) {
    if (Command product = with_sound_relu(c, &CudaConvolutions::on_cublas)) return product;
  }
  if (MakeCells::suits(c) && c.dtype == DType::bf16) {
    if (Command stem = on_cells(c)) return stem;
  }
  std::vector<Command> commands;
  for (const Convolution& part : planner_.split(c))
    commands.push_back(with_sound_relu(part, &CudaConvolutions::on_cudnn));
  return in_order(std::move(commands));
}

// The cells lie at the end of the workspace. The command is empty where they do not fit.
Command CudaConvolutions::on_cells(const Convolution& c) {
  std::array makers{MakeCells::of_images(c), MakeCells::of_filters(c)};
  Index room = Queue::kWorkspaceBytes;
  std::vector<Command> commands;
  for (MakeCells& make : makers) {
    room -= round_up(make.work().items() * MakeCells::kChannels * static_cast<Index>(size_of(c.dtype)), kAlignment);
    if (room < 0) return {};
    make.cells = c.floats(queue_.workspace + room);
    commands.push_back(launching(queue_.stream, make.work(), make, c.dtype));
  }
  const Convolution folded = MakeCells::convolution(c, makers[0], makers[1]);
  if (std::cmp_greater(planner_.plan(folded)->workspace_bytes, room)) return {};
  commands.push_back(with_sound_relu(folded, &CudaConvolutions::on_cudnn));
  return in_order(std::move(commands));
}

LibraryCall CudaConvolutions::on_cublas(Convolution c, Relu relu) {
  Convolution call = c;
  call.relu = relu == Relu::fused;
  LibraryCall product = bind_product(cublas_.get(), call, queue_);
  if (!product.command) return {};
  c.bias = c.addend = nullptr;
  if (call.relu) c.relu = false;
  return {with_epilogue(std::move(product.command), c, queue_.stream), product.algorithm};
}

LibraryCall CudaConvolutions::on_cudnn(Convolution c, Relu relu) {
  Convolution call = c;
  call.relu = relu == Relu::fused;
  const auto plan = planner_.plan(call);
  if (plan->adds_bias) c.bias = nullptr;
  if (plan->adds_addend) c.addend = nullptr;
  if (plan->applies_relu) c.relu = false;
  return {with_epilogue(planner_.bind(plan, call, queue_), c, queue_.stream), plan->engine};
}

// Neither library promises that its ReLU passes NaN on, and a second pass costs as much as a small convolution. So each
// kind of fused call is tried once with a bias of NaN. The size of the image has no part in the answer.
Command CudaConvolutions::with_sound_relu(const Convolution& c, Library library) {
  if (c.relu && c.bias != nullptr && c.out_channels * size_of(c.dtype) <= kNanBytes) {
    if (LibraryCall fused = (this->*library)(c, Relu::fused); fused.command) {
      const auto [answer, is_new] = passes_nan_.try_emplace({library == &CudaConvolutions::on_cublas, fused.algorithm,
                                                             std::to_underlying(c.dtype), c.addend != nullptr,
                                                             c.in_channels, c.out_channels, c.kernel_size, c.stride});
      if (is_new) {
        Convolution spoilt = c;
        spoilt.bias = nans_.get();
        (this->*library)(spoilt, Relu::fused).command();
        answer->second = starts_with_nans(c, queue_.stream);
      }
      if (answer->second) return std::move(fused.command);
    }
  }
  return (this->*library)(c, Relu::apart).command;
}

}  // namespace cairn
