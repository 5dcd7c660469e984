#include "engine/cpu/device.h"

#include <algorithm>
#include <cstring>

#include <omp.h>
#include <sys/mman.h>

#include "engine/cpu/cpu_device.h"
#include "engine/cpu/limits.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// Left for oneDNN's generated code and buffers, and for thread stacks.
constexpr std::size_t kHostHeadroom = std::size_t{128} << 20;

void flush_denormals() {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);  // in results (FTZ) and in operands (DAZ)
#else
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1U << 24);  // FZ
#endif
}

// A page costs nothing until it is touched.
Buffer map_pages(std::size_t bytes) {
  bytes = std::max(bytes, kAlignment);
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) reject("cannot allocate {} MiB of memory: {}", bytes >> 20, std::strerror(errno));
  madvise(start, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

CpuDevice::CpuDevice(int threads)
    : isa_(host_isa()),
      threads_(use_threads(threads)),
      convolver_(isa_, threads_, map_pages(Convolver::workspace_bytes(threads_))) {
  // Denormals are slow, and OpenMP keeps these threads.
#pragma omp parallel
  flush_denormals();
}

std::string CpuDevice::name() const {
  const char* vectors = isa_ == Isa::neon ? "NEON" : isa_ == Isa::avx2 ? "AVX2" : "AVX-512";
  return fmt::format("CPU ({}, {} thread{})", vectors, threads_, threads_ == 1 ? "" : "s");
}

std::size_t CpuDevice::free_bytes() const {
  const std::size_t headroom = kHostHeadroom + Convolver::workspace_bytes(threads_);
  return std::max(usable_memory(), headroom) - headroom;
}

Buffer CpuDevice::allocate(std::size_t bytes) { return map_pages(bytes); }

void CpuDevice::upload(void* to, const void* from, std::size_t bytes) {
  std::copy_n(static_cast<const std::byte*>(from), bytes, static_cast<std::byte*>(to));
}

std::future<std::vector<std::byte>> CpuDevice::download_later(const void* from, std::size_t bytes) {
  std::vector<std::byte> copy(bytes);
  download(copy.data(), from, bytes);
  std::promise<std::vector<std::byte>> result;
  result.set_value(std::move(copy));
  return result.get_future();
}

Command CpuDevice::bind(const Convolution& convolution) {
  return [this, convolution] { convolver_.run(convolution); };
}

Command CpuDevice::bind(Mark mark) {
  return [mark] { *mark.place = mark.node; };
}

void CpuDevice::launch(const Work& work, Index, const Body& body) {
  if (work.mark.place != nullptr) *work.mark.place = work.mark.node;
  parallel_for(work.items(), [&](Index begin, Index end) { body({begin, end, 0, work.channels}); });
}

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
