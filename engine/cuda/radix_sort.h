#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <driver_types.h>

namespace cairn {

// Two buffers of one size. A sort moves the numbers to and fro, and leaves `current` at its result.
struct SortBuffers {
  std::uint64_t* current;
  std::uint64_t* spare;
};

// CUB's stable sort of pairs by the lowest `bits` of their keys. It neither waits nor allocates, so it can be captured.
void radix_sort(SortBuffers& keys, SortBuffers& values, int count, int bits, std::span<std::byte> scratch,
                cudaStream_t stream);

}  // namespace cairn
