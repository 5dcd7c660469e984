#include "engine/cuda/device.h"

#include <algorithm>
#include <map>

#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include "engine/cuda/convolution.h"
#include "engine/cuda/downloader.h"
#include "engine/cuda/health.h"
#include "engine/cuda/replay.h"
#include "engine/cuda/uploader.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// Left for kernels that load on first use, their local memory, CUDA graphs and NCCL's buffers.
constexpr std::size_t kCardHeadroom = std::size_t{1} << 30;

std::size_t unallocated_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  CAIRN_CUDA_CALL(cudaMemGetInfo, &free, &total);
  return free;
}

using WriteValue = decltype(&cuStreamWriteValue32);

// Through the runtime, so that the program starts where there is no driver to link.
WriteValue find_write_value() {
  void* function = nullptr;
  CAIRN_CUDA_CALL(cudaGetDriverEntryPointByVersion, "cuStreamWriteValue32", &function, 13000, cudaEnableDefault,
                  nullptr);
  if (function == nullptr) throw DeviceError("the driver has no cuStreamWriteValue32");
  return reinterpret_cast<WriteValue>(function);
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(CardFacts card) : card_(std::move(card)) {}
  ~CudaDevice() override { cudaStreamSynchronize(stream_.get()); }

  Target target() const override { return Target::cuda; }
  std::string name() const override { return fmt::format("{} at {}", card_.name, card_.bus_id); }
  bool has_fast_bf16() const override { return card_.has_bf16(); }
  void* stream() const override { return stream_.get(); }

  std::size_t free_bytes() const override { return std::max(unallocated_bytes(), kCardHeadroom) - kCardHeadroom; }

  Buffer allocate(std::size_t bytes) override {
    bytes = std::max(bytes, kAlignment);
    void* start = nullptr;
    const cudaError_t status = cudaMalloc(&start, bytes);  // aligned to 256 bytes or more
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      reject("cannot allocate {} MiB on {}, which has {} MiB free\n{}", bytes >> 20, name(), unallocated_bytes() >> 20,
             card_health());
    }
    check_cuda(status, "cudaMalloc");
    Buffer buffer(static_cast<std::byte*>(start), cudaFree);
    CAIRN_CUDA_CALL(cudaMemsetAsync, start, 0, bytes, stream_.get());
    return buffer;
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    uploader_.upload(static_cast<std::byte*>(to), static_cast<const std::byte*>(from), bytes);
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    if (bytes != 0) CAIRN_CUDA_CALL(cudaMemcpyAsync, to, from, bytes, cudaMemcpyDeviceToHost, stream_.get());
    synchronize();
  }
  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override {
    return downloader_.download(from, bytes);
  }
  void synchronize() override { CAIRN_CUDA_CALL(cudaStreamSynchronize, stream_.get()); }

  void* share(void* pages, std::size_t bytes) override {
    if (!shared_.contains(pages)) {  // registering twice is an error
      CAIRN_CUDA_CALL(cudaHostRegister, pages, bytes, cudaHostRegisterMapped);
      shared_[pages].reset(pages);
    }
    void* mapped = nullptr;
    CAIRN_CUDA_CALL(cudaHostGetDevicePointer, &mapped, pages, 0);
    return mapped;
  }

  Command bind(const Convolution& convolution) override {
    if (convolution.dtype == DType::bf16 && !card_.has_bf16())
      reject("{} has no bf16: add --set precision=fp32", name());
    return convolutions_.bind(convolution);
  }

  // The GPU's front end writes it, with no launch.
  Command bind(Mark mark) override {
    return [this, mark] {
      const CUresult result = write_value_(stream_.get(), reinterpret_cast<CUdeviceptr>(mark.place), mark.node, 0);
      check_cuda(static_cast<cudaError_t>(result), "cuStreamWriteValue32");  // the two share their numbers
    };
  }

  // Nsight Systems ties the ranges that were open during a capture to the graph's kernels.
  Command bind(NodeCommands node) override {
    return [name = std::move(node.name), run = in_order(std::move(node.commands))] {
      nvtxRangePushA(name.c_str());
      run();
      nvtxRangePop();
    };
  }

  Command record(Command command) override {
    return [replay = std::make_shared<Replay>(std::move(command), stream_.get())] { replay->run(); };
  }

 private:
  CardFacts card_;
  CudaStream stream_ = make_stream();
  WriteValue write_value_ = find_write_value();
  Buffer workspace_ = allocate(Queue::kWorkspaceBytes);
  Queue queue_{stream_.get(), workspace_.get()};
  Uploader uploader_{stream_.get()};
  Downloader downloader_{stream_.get()};
  std::map<void*, Owned<void*, cudaHostUnregister>> shared_;
  CudaConvolutions convolutions_{queue_};
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const CardFacts& card) {
  try {
    return std::make_unique<CudaDevice>(card);
  } catch (const DeviceError& error) {
    reject("cannot start on {}: {}\n{}", card.name, error.what(), card_health());
  }
}

}  // namespace cairn
