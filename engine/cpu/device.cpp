#include "engine/cpu/device.h"

#include <algorithm>
#include <cstring>

#include <omp.h>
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

// A page costs nothing until it is touched.
Buffer map_pages(std::size_t bytes) {
  bytes = std::max(bytes, kAlignment);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) reject("cannot allocate {} MiB of memory: {}", bytes >> 20, std::strerror(errno));
  madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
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
  explicit CpuDevice(int threads)
      : isa_(host_isa()),
        threads_(use_threads(threads)),
        convolver_(isa_, threads_, map_pages(Convolver::workspace_bytes(threads_))) {
    // Denormals are slow, and OpenMP keeps these threads.
#pragma omp parallel
    _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }

  Target target() const override { return isa_ >= Isa::avx512 ? Target::avx512 : Target::avx2; }
  std::string name() const override {
    return fmt::format("CPU ({}, {} thread{})", isa_ >= Isa::avx512 ? "AVX-512" : "AVX2", threads_,
                       threads_ == 1 ? "" : "s");
  }
  bool has_fast_bf16() const override { return isa_ >= Isa::avx512_bf16; }
  void* stream() const override { return nullptr; }

  std::size_t free_bytes() const override {
    const std::size_t headroom = kHostHeadroom + Convolver::workspace_bytes(threads_);
    return std::max(usable_memory(), headroom) - headroom;
  }

  Buffer allocate(std::size_t bytes) override { return map_pages(bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
  }
  void download(void* to, const void* from, std::size_t bytes) override { upload(to, from, bytes); }
  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override {
    std::promise<std::vector<std::byte>> copy;
    copy.set_value({static_cast<const std::byte*>(from), static_cast<const std::byte*>(from) + bytes});
    return copy.get_future();
  }
  void synchronize() override {}
  void* share(void* pages, std::size_t) override { return pages; }

  Index row_chunk(Index) const override { return 1; }

  Task bind(const Convolution& convolution) override {
    return [this, convolution] { convolver_.run(convolution); };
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

 private:
  Isa isa_;
  int threads_;
  Convolver convolver_;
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
