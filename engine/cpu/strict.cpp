#include "engine/cpu/strict.h"

#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <map>
#include <numeric>
#include <random>
#include <stdexcept>
#include <utility>

#include <sys/mman.h>

#include "engine/cpu/cpu_device.h"
#include "engine/io/error.h"
#include "engine/runtime/dead_rows_kernels.h"

namespace cairn {
namespace {

// While this thread is in a kernel: where a stray access lands.
thread_local sigjmp_buf* volatile landing = nullptr;
struct sigaction usual_on_stray;

void on_stray(int number, siginfo_t* info, void*) {
  const bool sent = info->si_code <= 0;
  if (landing != nullptr && !sent) siglongjmp(*landing, 1);
  // The host's own access is made again on return.
  sigaction(number, &usual_on_stray, nullptr);
  if (sent) std::raise(number);
}

// Returns whether it ran to its end. Kernels own nothing, so one can be left at any point.
bool run_caught(const Command& kernel) {
  [[maybe_unused]] static const int installed = [] {
    struct sigaction action{};
    action.sa_sigaction = on_stray;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    return sigaction(SIGSEGV, &action, &usual_on_stray);
  }();
  sigjmp_buf here;
  struct Disarm {
    ~Disarm() { landing = nullptr; }
  } const disarm;
  landing = &here;
  if (sigsetjmp(here, 0) != 0) return false;
  kernel();
  return true;
}

class StrictCpu final : public CpuDevice {
 public:
  StrictCpu(std::uint32_t order, int threads) : CpuDevice(threads), random_(order) {}

  Target target() const override { return Target::strict; }
  std::string name() const override { return "CPU (strict mode)"; }

  Buffer allocate(std::size_t bytes) override {
    require_alive();
    Buffer pages = CpuDevice::allocate(bytes);
    sizes_[pages.get()] = bytes;
    mprotect(pages.get(), bytes, PROT_NONE);
    return {pages.release(), [this, unmap = pages.get_deleter()](std::byte* start) {
              sizes_.erase(start);
              unmap(start);
            }};
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    require_idle();
    if (queued_.empty()) return run([&] { CpuDevice::upload(to, from, bytes); });
    const auto* first = static_cast<const std::byte*>(from);
    queue([to, copy = std::vector(first, first + bytes)] { std::ranges::copy(copy, static_cast<std::byte*>(to)); });
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    synchronize();
    run([&] { CpuDevice::upload(to, from, bytes); });
  }
  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override {
    require_idle();
    std::vector<std::byte> copy(bytes);
    run([&] { CpuDevice::upload(copy.data(), from, bytes); });
    return std::async(std::launch::deferred, [this, copy = std::move(copy), dropped = strayed_] {
      lost_ |= dropped;
      require_alive();
      return copy;
    });
  }
  void synchronize() override {
    require_idle();
    if (!queued_.empty()) run([] {});
    lost_ = strayed_;
    require_alive();
  }

  // Work that the host does not wait for. It is done before the next that is run.
  void queue(Command command) {
    require_alive();
    queued_.push_back(std::move(command));
  }

  // A GPU's libraries never see the count.
  Command bind(const Convolution& convolution) override {
    Convolution whole = convolution;
    whole.count = nullptr;
    const bool sums_rows = convolution.pass == Convolution::Pass::weight_gradient && convolution.count != nullptr;
    return on_device([=, this, clear = ClearDeadRows::of(convolution), call = CpuDevice::bind(whole)] {
      if (sums_rows) launch_cpu(stream(), target(), clear.work(), clear);
      call();
    });
  }
  Command bind(Mark mark) override { return on_device(CpuDevice::bind(mark)); }

  Command bind(NodeCommands node) override {
    return on_device([fresh = std::move(node.fresh), commands = in_order(std::move(node.commands))] {
      // NaN as f32 and as bf16, and far out of range as an integer.
      for (const std::span<std::byte> bytes : fresh) {
        std::fill_n(reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / 2, 0x7FFF);
      }
      commands();
    });
  }
  Command record(Command command) override { return on_device(std::move(command)); }

  void launch(const Work& work, Index pack, const Body& body) override {
    run([&] { strayed_ = !run_caught([&] { shuffle(work, pack, body); }); });
  }

 private:
  // Steps of a length that is coprime to the number of packs reach each of them once.
  void shuffle(const Work& work, Index pack, const Body& body) {
    if (work.mark.place != nullptr) *work.mark.place = work.mark.node;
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

  // The device's memory can be touched while one of these lives.
  class Unlocked {
   public:
    explicit Unlocked(StrictCpu& device) : device_(device) {
      if (device_.unlocks_++ == 0) protect(PROT_READ | PROT_WRITE);
    }
    Unlocked(const Unlocked&) = delete;
    Unlocked& operator=(const Unlocked&) = delete;
    ~Unlocked() {
      if (--device_.unlocks_ == 0) protect(PROT_NONE);
    }

   private:
    void protect(int rights) const {
      for (const auto& [start, bytes] : device_.sizes_) mprotect(start, bytes, rights);
    }

    StrictCpu& device_;
  };

  void require_idle() const {
    if (unlocks_ != 0) throw std::logic_error("a command copied or waited, which a CUDA graph cannot hold");
  }
  void require_alive() const {
    if (lost_)
      throw DeviceLost("an earlier kernel made an illegal access, which is sticky: this process has lost the device");
  }

  void run(const Command& command) {
    require_alive();
    if (strayed_) return;
    const Unlocked unlocked(*this);
    for (const Command& earlier : std::exchange(queued_, {})) earlier();
    command();
  }
  Command on_device(Command command) {
    return [this, command = std::move(command)] { run(command); };
  }

  std::mt19937_64 random_;
  std::map<std::byte*, std::size_t> sizes_;  // of the buffers
  int unlocks_ = 0;
  std::vector<Command> queued_;
  bool strayed_ = false;
  bool lost_ = false;  // the host has learnt of it
};

class QueuedSums final : public Collective {
 public:
  QueuedSums(StrictCpu& device, std::unique_ptr<Collective> host) : device_(device), host_(std::move(host)) {}

  void all_reduce(float* values, Index count) override { sums_.emplace_back(values, count); }
  void join() override {
    device_.synchronize();  // the other ranks' hosts would wait for dropped sums, and this one for them
    device_.queue([host = host_, sums = std::exchange(sums_, {})] {
      for (const std::span<float> sum : sums) host->all_reduce(sum.data(), std::ssize(sum));
      host->join();
    });
  }
  std::vector<std::string> all_gather(std::string bytes) override { return host_->all_gather(std::move(bytes)); }

 private:
  StrictCpu& device_;
  std::shared_ptr<Collective> host_;
  std::vector<std::span<float>> sums_;
};

}  // namespace

void fail_on_misaligned_pack() {
  if (landing != nullptr) siglongjmp(*landing, 1);
  std::abort();
}

std::unique_ptr<Device> open_strict_cpu(std::uint32_t order, int threads) {
  return std::make_unique<StrictCpu>(order, threads);
}

std::unique_ptr<Collective> queue_sums(Device& strict, std::unique_ptr<Collective> host) {
  return std::make_unique<QueuedSums>(dynamic_cast<StrictCpu&>(strict), std::move(host));
}

}  // namespace cairn
