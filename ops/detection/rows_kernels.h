#pragma once

#include <cstdint>

#include "engine/runtime/kernel.h"

namespace cairn {

// One item.
struct SelectRows {
  using Team = TeamOf<1024>;
  Indices flags;
  Count live;
  Index row_size;
  Index capacity;
  std::int32_t* rows;
  std::int32_t* count;

  CAIRN_TEAM void operator()(Index, Team team) const {
    const auto flag_at = [&](int at) { return static_cast<int>(flags[at]); };
    const Index found = team.scan(*live * row_size, flag_at, [&](int at, int earlier, int flag) {
      if (flag == 1 && earlier < capacity) rows[earlier] = at;
    });
    team.once([&] {
      if (found > capacity) flags.guard.raise(Check::count, 0, found, 0, capacity);
      *count = static_cast<std::int32_t>(smaller(found, capacity));
    });
  }
};
CAIRN_CUDA_KERNEL(SelectRows);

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
