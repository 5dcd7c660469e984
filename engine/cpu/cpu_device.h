#pragma once

#include "engine/cpu/convolution.h"
#include "engine/runtime/cpu_launch.h"
#include "engine/runtime/device.h"

namespace cairn {

// What open_cpu_device() opens. Devices for testing change parts of it.
class CpuDevice : public Device, public CpuQueue {
 public:
  explicit CpuDevice(int threads);

  Target target() const override { return isa_ >= Isa::avx512 ? Target::avx512 : Target::avx2; }
  std::string name() const override;
  bool has_fast_bf16() const override { return isa_ >= Isa::avx512_bf16; }
  void* stream() const override { return queue_; }

  std::size_t free_bytes() const override;
  Buffer allocate(std::size_t bytes) override;  // whole pages
  void upload(void* to, const void* from, std::size_t bytes) override;
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }
  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override;
  void synchronize() override {}
  void* share(void* pages, std::size_t) override { return pages; }

  using Device::bind;
  Command bind(const Convolution& convolution) override;
  Command bind(Mark mark) override;
  Command record(Command command) override { return command; }
  void launch(const Work& work, Index pack, const Body& body) override;

 private:
  CpuQueue* queue_ = this;
  Isa isa_;
  int threads_;
  Convolver convolver_;
};

}  // namespace cairn
