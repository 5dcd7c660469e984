#pragma once

#include <cstddef>
#include <vector>

#include "engine/graph/graph.h"

namespace cairn {

// Where each value of a graph lives in the arena.
struct Plan {
  struct Slot {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };
  std::vector<Slot> slots;  // by value; empty for stored and fused values
  std::size_t bytes = 0;
};

// Plans one model, given as its graphs for its largest input shapes. Each value gets room for its largest size, so the
// plan serves every smaller shape too. Values whose lifetimes do not overlap share memory.
Plan plan_memory(const std::vector<const Graph*>& graphs);

}  // namespace cairn
