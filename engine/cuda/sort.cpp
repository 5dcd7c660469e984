#include "engine/cuda/sort.h"

#include <algorithm>
#include <bit>

#include "engine/cuda/library_kernels.h"
#include "engine/cuda/radix_sort.h"
#include "engine/error.h"

namespace cairn {
namespace {

// Half the workspace holds two buffers of segment numbers, and the other half is CUB's.
constexpr std::size_t kHalfWorkspace = Queue::kWorkspaceBytes / 2;
constexpr Index kMostKeys = kHalfWorkspace / (2 * sizeof(std::uint64_t));

// CUB's segmented radix sort gives a segment one block, and here segments are few and long. So all keys are sorted
// together, and then by segment, which keeps their order within each.
void sort_segments(const KeySort& sort, Index first, Index segments, const Queue& queue) {
  const auto count = static_cast<int>(segments * sort.length);
  std::uint64_t* sorted = sort.sorted + first * sort.length;
  auto* workspace = reinterpret_cast<std::uint64_t*>(queue.workspace);
  const std::span scratch(queue.workspace + kHalfWorkspace, kHalfWorkspace);
  SortBuffers ranks{sort.keys + first * sort.length, sorted};
  SortBuffers owners{workspace, workspace + kMostKeys};

  launch_cuda(queue.stream, {{.capacity = count}}, NumberSegments{owners.current, sort.length});
  radix_sort(ranks, owners, count, 64, scratch, queue.stream);
  if (segments > 1) {
    const auto bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(segments - 1)));
    radix_sort(owners, ranks, count, bits, scratch, queue.stream);
  }
  if (ranks.current != sorted) {
    CAIRN_CUDA_CALL(cudaMemcpyAsync, sorted, ranks.current, count * sizeof *sorted, cudaMemcpyDeviceToDevice,
                    queue.stream);
  }
}

}  // namespace

Task bind_sort(const KeySort& sort, const Queue& queue) {
  if (sort.length == 0) return [] {};
  if (sort.length > kMostKeys) {
    reject("an image has {} candidates to rank, and a GPU takes up to {}: use smaller images", sort.length, kMostKeys);
  }
  return [sort, queue, at_once = kMostKeys / sort.length] {
    for (Index first = 0; first < sort.segments; first += at_once) {
      sort_segments(sort, first, std::min(at_once, sort.segments - first), queue);
    }
  };
}

}  // namespace cairn
