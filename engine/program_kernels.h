#pragma once

#include "engine/kernel.h"

namespace cairn {

// Zeroes the rows past a tensor's count that a library call may read. Item: a row.
struct ClearDeadRows {
  Reals data;
  Count live;
  Index chunk;
  Index row_size;

  template <int W>
  CAIRN_SHARED void operator()(Index row, Packs<W> packs) const {
    const Index count = *live;
    if (row < count || row >= round_up(count, chunk)) return;
    for (const Index c : packs) packs.store(data + row * row_size + c, packs.zero());
  }
};
CAIRN_CUDA_KERNEL(ClearDeadRows);

}  // namespace cairn
