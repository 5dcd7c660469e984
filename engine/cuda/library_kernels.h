#pragma once

#include "engine/kernel.h"

namespace cairn {

// With no live row, none was cleared for a library to read, and its sum over them may be anything. Item: a filter.
struct ClearEmptySum {
  const std::int32_t* count;
  Reals sum;
  Index filter_size;

  template <int W>
  CAIRN_SHARED void operator()(Index filter, Packs<W> packs) const {
    if (*count > 0) return;
    for (const Index c : packs) packs.store(sum + (filter * filter_size + c), packs.zero());
  }
};
CAIRN_CUDA_KERNEL(ClearEmptySum);

// Item: a key.
struct NumberSegments {
  std::uint64_t* segments;
  Index length;

  CAIRN_SHARED void operator()(Index key) const { segments[key] = key / length; }
};
CAIRN_CUDA_KERNEL(NumberSegments);

}  // namespace cairn
