#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/graph/floats.h"
#include "engine/graph/tensor.h"

namespace cairn {

// Work bound to fixed addresses. Calling it runs the work on a CPU, and queues it on a GPU.
using Command = std::function<void()>;

// One command that runs these in order.
Command in_order(std::vector<Command> commands);

// Device memory, aligned to kAlignment.
using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;
constexpr std::size_t kAlignment = 256;

// y[N, H', W', K] = relu(x[N, H, W, C] * w[K, S, S, C] + bias[K] + addend[N, H', W', K]) for a kernel size S,
// zero-padded by S / 2, or one of its gradients. Where S and the stride are 1 it is a matrix product, and runs as one.
struct Convolution {
  enum class Pass { forward, data_gradient, weight_gradient };  // writes y, x or w, and reads the other two

  Pass pass = Pass::forward;
  Index batch = 0;
  Index height = 0;
  Index width = 0;
  Index in_channels = 0;
  Index out_channels = 0;
  Index kernel_size = 1;  // odd, for a device
  Index stride = 1;

  DType dtype = DType::f32;  // of every tensor here: f32 or bf16. Sums are in fp32.
  void* x = nullptr;
  void* w = nullptr;
  void* y = nullptr;

  // Optional, and applied to the result in this order. The ReLU passes NaN on.
  void* bias = nullptr;    // forward only
  void* addend = nullptr;  // forward or data gradient; in the result's shape, and never in its place
  bool relu = false;       // forward only
  void* gate = nullptr;    // data gradient only; the result is zero where this, in its shape, is <= 0

  // Optional: how many of the N are live, 0 included. It is clamped to [0, N]. The other rows may hold anything, and a
  // call may overwrite them: those of its result, or of x and y for a weight gradient.
  const std::int32_t* count = nullptr;

  Floats floats(void* tensor) const { return {static_cast<std::byte*>(tensor), dtype == DType::bf16}; }
  Index padding() const { return (kernel_size - 1) / 2; }
  Index out_height() const { return (height + 2 * padding() - kernel_size) / stride + 1; }
  Index out_width() const { return (width + 2 * padding() - kernel_size) / stride + 1; }
  double flops() const {
    return 2.0 * static_cast<double>(batch * out_height() * out_width() * out_channels * kernel_size * kernel_size *
                                     in_channels);
  }
};

// What a node leaves as it begins, so that the supervisor can name it even after a crash.
struct Mark {
  std::int32_t* place = nullptr;  // null for no mark
  std::int32_t node = 0;
};

// All that one node of a graph does.
struct NodeCommands {
  std::string name;
  std::vector<Command> commands;
  std::vector<std::span<std::byte>> fresh;  // memory whose life begins with the node
};

// Which compilation of a kernel a device runs. A strict CPU runs the work items of a GPU.
enum class Target { avx2, avx512, strict, cuda };

// Everything that differs between a CPU and a GPU. All work goes to one queue, in order, and gives the same bits on
// every run. Failed library calls throw DeviceError.
class Device {
 public:
  virtual ~Device() = default;

  virtual Target target() const = 0;
  // Whether work items should be many and small, and launches few.
  bool is_like_gpu() const { return target() == Target::cuda || target() == Target::strict; }
  virtual std::string name() const = 0;
  virtual bool has_fast_bf16() const = 0;  // a CPU without it still runs bf16, by widening
  virtual void* stream() const = 0;        // a cudaStream_t or a CpuQueue

  // Memory that can still be allocated, less the stated headroom for what the libraries and the driver take later.
  virtual std::size_t free_bytes() const = 0;
  // Filled with zeros. Throws InputError when there is no room.
  virtual Buffer allocate(std::size_t bytes) = 0;
  // The host's memory may be reused as soon as either returns.
  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  // Queues a small copy to the host without waiting. The result waits for that copy alone.
  virtual std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  // The address at which kernels can write to these pages of the host. What they wrote outlasts a fault of the device.
  virtual void* share(void* pages, std::size_t bytes) = 0;

  // It uses the device's own workspace, whose size is fixed when the device opens. Binding may overwrite the result.
  virtual Command bind(const Convolution& convolution) = 0;
  // For a node that starts with a library call. A kernel of our own leaves the mark itself.
  virtual Command bind(Mark mark) = 0;
  virtual Command bind(NodeCommands node) { return in_order(std::move(node.commands)); }

  // The same work as one command that replays it: as a CUDA graph on a GPU.
  virtual Command record(Command command) = 0;
};

enum class DeviceChoice { automatic, cpu, cuda };

struct DeviceOptions {
  DeviceChoice choice = DeviceChoice::automatic;
  int threads = 0;  // of the CPU; 0 is every core that this process may use
  int card = 0;     // among the visible GPUs
};

// Throws InputError, with the reason, when the chosen device cannot be used. There is no silent fallback.
std::unique_ptr<Device> open_device(const DeviceOptions& options);

}  // namespace cairn
