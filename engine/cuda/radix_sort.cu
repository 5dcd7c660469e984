#include <cub/device/device_radix_sort.cuh>

#include "engine/cuda/check.h"
#include "engine/cuda/radix_sort.h"

namespace cairn {

void radix_sort(SortBuffers& keys, SortBuffers& values, int count, int bits, std::span<std::byte> scratch,
                cudaStream_t stream) {
  cub::DoubleBuffer<std::uint64_t> key_buffers(keys.current, keys.spare);
  cub::DoubleBuffer<std::uint64_t> value_buffers(values.current, values.spare);
  std::size_t bytes = scratch.size();  // CUB fails if it needs more
  CAIRN_CUDA_CALL(cub::DeviceRadixSort::SortPairs, scratch.data(), bytes, key_buffers, value_buffers, count, 0, bits,
                  stream);
  keys = {key_buffers.Current(), key_buffers.Alternate()};
  values = {value_buffers.Current(), value_buffers.Alternate()};
}

}  // namespace cairn
