#pragma once

// Ranking on the device: a key is a priority above an index, so that sorting breaks ties by index.

#include <cstdint>
#include <cstring>

#include "engine/graph/portable.h"

namespace cairn {

using SortKey = std::uint64_t;
constexpr SortKey kNoKey = ~SortKey{0};

CAIRN_SHARED inline SortKey make_key(std::uint32_t priority, Index index) {
  return SortKey{priority} << 32 | static_cast<SortKey>(index);
}

CAIRN_SHARED inline Index index_of(SortKey key) { return static_cast<Index>(key & 0xFFFFFFFFU); }

// Higher scores sort first.
CAIRN_SHARED inline SortKey score_key(float score, Index index) {
  score += 0.F;  // makes -0 equal 0
  std::uint32_t bits = 0;
  memcpy(&bits, &score, sizeof bits);
  return make_key(bits >> 31 != 0 ? bits : bits ^ 0x7FFFFFFFU, index);
}

// The first of [0, length) that is not `before`, where those that are come first.
template <class Before>
CAIRN_SHARED Index first_not(Index length, Before before) {
  Index low = 0;
  while (low < length) {
    const Index middle = (low + length) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      length = middle;
    }
  }
  return low;
}

}  // namespace cairn
