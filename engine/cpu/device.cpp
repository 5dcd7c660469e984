#include "engine/cpu/device.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>
#include <pmmintrin.h>
#include <sys/mman.h>

#include "engine/cpu/convolution.h"
#include "engine/cpu/launch.h"
#include "engine/cpu/limits.h"
#include "engine/error.h"

namespace cairn {
namespace {

// Left for oneDNN's generated code and buffers, and for thread stacks.
constexpr std::size_t kHostHeadroom = std::size_t{128} << 20;

class CpuStopwatch final : public Stopwatch {
 public:
  explicit CpuStopwatch(std::size_t slots) : marks_(slots) {}

  void mark(std::size_t slot) override { marks_.at(slot) = std::chrono::steady_clock::now(); }
  double seconds(std::size_t from, std::size_t to) const override {
    return std::chrono::duration<double>(marks_.at(to) - marks_.at(from)).count();
  }

 private:
  std::vector<std::chrono::steady_clock::time_point> marks_;
};

// Follows oneDNN, so that ONEDNN_MAX_CPU_ISA limits Cairn's kernels too.
Target host_target() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2")) {
    reject("this processor lacks AVX2, FMA or BMI2, which Cairn's CPU device needs");
  }
  // Each instruction set's value holds the bits of those it extends.
  const bool avx512 = (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core) == dnnl_cpu_isa_avx512_core;
  return avx512 ? Target::avx512 : Target::avx2;
}

void sort_segment(const KeySort& sort, Index segment) {
  std::uint64_t* keys = sort.keys + segment * sort.length;
  std::uint64_t* sorted = sort.sorted + segment * sort.length;
  const Index present = std::remove(keys, keys + sort.length, KeySort::kAbsent) - keys;
  const Index kept = std::min(present, sort.keep);
  std::nth_element(keys, keys + kept, keys + present);
  std::sort(keys, keys + kept);
  std::fill(std::copy_n(keys, kept, sorted), sorted + sort.keep, KeySort::kAbsent);
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(int threads) : target_(host_target()), threads_(use_threads(threads)) {
    // Denormals are slow, and OpenMP keeps these threads.
#pragma omp parallel
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }

  Target target() const override { return target_; }
  std::string name() const override {
    return fmt::format("CPU ({}, {} thread{})", target_ == Target::avx512 ? "AVX-512" : "AVX2", threads_,
                       threads_ == 1 ? "" : "s");
  }
  bool has_fast_bf16() const override { return false; }
  void* stream() const override { return nullptr; }

  std::size_t free_bytes() const override { return std::max(usable_memory(), kHostHeadroom) - kHostHeadroom; }

  // A page costs nothing until it is touched.
  Buffer allocate(std::size_t bytes) override {
    bytes = std::max(bytes, kAlignment);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) reject("cannot allocate {} MiB of memory: {}", bytes >> 20, std::strerror(errno));
    madvise(start, bytes, MADV_HUGEPAGE);
    return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }
  void synchronize() override {}

  Index row_chunk(Index) const override { return 1; }

  Task bind(const Convolution& convolution) override {
    return [convolution] { convolve(convolution); };
  }

  Task bind(const KeySort& sort) override {
    return [sort] {
      parallel_for(sort.segments, [&](Index begin, Index end) {
        for (Index segment = begin; segment < end; ++segment) sort_segment(sort, segment);
      });
    };
  }

  Task record(std::vector<Task> tasks) override {
    return [tasks = std::move(tasks)] {
      for (const Task& task : tasks) task();
    };
  }

  std::unique_ptr<Stopwatch> stopwatch(std::size_t slots) override { return std::make_unique<CpuStopwatch>(slots); }

 private:
  Target target_;
  int threads_;
};

}  // namespace

void parallel_for(Index items, const std::function<void(Index, Index)>& body) {
  if (items <= 0) return;
  const Index threads = omp_get_max_threads();
  if (items == 1 || threads == 1) return body(0, items);
  // Enough ranges to even out uneven items and busy cores, and few enough to stream through memory.
  const Index ranges = std::min(items, 16 * threads);
#pragma omp parallel for schedule(dynamic)
  for (Index range = 0; range < ranges; ++range) body(range * items / ranges, (range + 1) * items / ranges);
}

int use_threads(int threads) {
  if (threads < 0) reject("the number of threads is {}, and must be 0 (every core) or more", threads);
  omp_set_dynamic(0);
  omp_set_num_threads(threads > 0 ? threads : usable_cores());
  return omp_get_max_threads();
}

std::unique_ptr<Device> open_cpu_device(int threads) { return std::make_unique<CpuDevice>(threads); }

}  // namespace cairn
