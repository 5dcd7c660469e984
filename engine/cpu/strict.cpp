#include "engine/cpu/strict.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>

#include <sys/mman.h>

#include "engine/cpu/cpu_device.h"

namespace cairn {
namespace {

class StrictCpu final : public CpuDevice {
 public:
  StrictCpu(std::uint32_t order, int threads) : CpuDevice(threads), random_(order) {}

  Target target() const override { return Target::strict; }
  std::string name() const override { return "CPU (strict mode)"; }
  Index row_chunk(Index capacity) const override { return capacity; }

  Buffer allocate(std::size_t bytes) override {
    Buffer pages = CpuDevice::allocate(bytes);
    sizes_[pages.get()] = bytes;
    mprotect(pages.get(), bytes, PROT_NONE);
    return {pages.release(), [this, unmap = pages.get_deleter()](std::byte* start) {
              sizes_.erase(start);
              unmap(start);
            }};
  }

  // Downloads come here too.
  void upload(void* to, const void* from, std::size_t bytes) override {
    synchronize();
    const Access access(*this);
    CpuDevice::upload(to, from, bytes);
  }
  void synchronize() override {
    if (accesses_ != 0) throw std::logic_error("a task copied or waited, which a CUDA graph cannot hold");
  }

  // A GPU's libraries never see the count. Only an empty sum is put right afterwards.
  Task bind(const Convolution& convolution) override {
    Convolution whole = convolution;
    whole.count = nullptr;
    const bool sums_rows = convolution.pass == Convolution::Pass::weight_gradient && convolution.count != nullptr;
    return on_device([sums_rows, count = convolution.count, on_all = CpuDevice::bind(whole),
                      on_none = CpuDevice::bind(convolution)] { (sums_rows && *count <= 0 ? on_none : on_all)(); });
  }
  Task bind(const KeySort& sort) override { return on_device(CpuDevice::bind(sort)); }

  Task bind(NodeTasks node) override {
    return on_device([fresh = std::move(node.fresh), run = in_order(std::move(node.tasks))] {
      // NaN as f32 and as bf16, and far out of range as an integer.
      for (const std::span<std::byte> bytes : fresh) {
        std::fill_n(reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / 2, 0x7FFF);
      }
      run();
    });
  }
  Task record(std::vector<Task> tasks) override { return on_device(in_order(std::move(tasks))); }

  // Steps of a length that is coprime to the number of packs reach each of them once.
  void launch(const Work& work, Index pack, const Body& body) override {
    const Access access(*this);
    const Index width = pack == 0 ? work.channels : pack;
    const Index packs = pack == 0 ? 1 : work.channels / pack;
    const Index total = work.items() * packs;
    if (total == 0) return;
    std::uniform_int_distribution<Index> draw(0, total - 1);
    Index stride = draw(random_);
    while (std::gcd(stride, total) != 1) ++stride;
    for (Index done = 0, at = draw(random_); done < total; ++done, at = (at + stride) % total) {
      body({at / packs, at / packs + 1, at % packs * width, (at % packs + 1) * width});
    }
  }

 private:
  // The device's memory can be touched while one of these lives.
  class Access {
   public:
    explicit Access(StrictCpu& device) : device_(device) {
      if (device_.accesses_++ == 0) protect(PROT_READ | PROT_WRITE);
    }
    Access(const Access&) = delete;
    Access& operator=(const Access&) = delete;
    ~Access() {
      if (--device_.accesses_ == 0) protect(PROT_NONE);
    }

   private:
    void protect(int rights) const {
      for (const auto& [start, bytes] : device_.sizes_) mprotect(start, bytes, rights);
    }

    StrictCpu& device_;
  };

  Task on_device(Task task) {
    return [this, task = std::move(task)] {
      const Access access(*this);
      task();
    };
  }

  std::mt19937_64 random_;
  std::map<std::byte*, std::size_t> sizes_;  // of the buffers
  int accesses_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_strict_cpu(std::uint32_t order, int threads) {
  return std::make_unique<StrictCpu>(order, threads);
}

}  // namespace cairn
