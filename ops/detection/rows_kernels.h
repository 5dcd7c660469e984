#pragma once

#include <cstdint>

#include "engine/kernel.h"

namespace cairn {

// The live flags, in blocks.
struct FlagBlocks {
  static constexpr Index kBlock = 128;
  Indices flags;
  Count rows;
  Index row_size;

  template <class Visit>
  CAIRN_SHARED void for_each_set(Index block, Visit visit) const {
    for (Index at = block * kBlock, end = smaller(at + kBlock, *rows * row_size); at < end; ++at) {
      if (flags[at] == 1) visit(at);
    }
  }
};

// Item: a block.
struct CountFlags {
  FlagBlocks blocks;
  std::int32_t* counts;

  CAIRN_SHARED void operator()(Index block) const {
    std::int32_t count = 0;
    blocks.for_each_set(block, [&](Index) { ++count; });
    counts[block] = count;
  }
};
CAIRN_CUDA_KERNEL(CountFlags);

// Item: a block. The last one writes the count.
struct EmitFlags {
  FlagBlocks blocks;
  const std::int32_t* counts;
  Index last_block;
  Index capacity;
  std::int32_t* rows;
  std::int32_t* count;

  CAIRN_SHARED void operator()(Index block) const {
    Index next = 0;
    for (Index earlier = 0; earlier < block; ++earlier) next += counts[earlier];
    blocks.for_each_set(block, [&](Index at) {
      if (next < capacity) rows[next] = static_cast<std::int32_t>(at);
      ++next;
    });
    if (block != last_block) return;
    if (next > capacity) blocks.flags.guard.raise(Check::count, 0, next, 0, capacity);
    *count = static_cast<std::int32_t>(smaller(next, capacity));
  }
};
CAIRN_CUDA_KERNEL(EmitFlags);

// Item: an element of y.
struct GatherRows {
  const std::int32_t* table;
  Indices rows;
  Index row_size;
  std::int32_t* y;

  CAIRN_SHARED void operator()(Index at) const { y[at] = table[rows[at / row_size] * row_size + at % row_size]; }
};
CAIRN_CUDA_KERNEL(GatherRows);

}  // namespace cairn
