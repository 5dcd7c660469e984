#pragma once

#include "engine/runtime/weights.h"
#include "engine/train/replica.h"

namespace cairn {

// All that a job holds on its device.
std::size_t needed_bytes(const Replica& replica);

// Refuses a job that needs more than `free`, and says what would fit.
void require_memory(const Replica& replica, std::size_t free);

// Refuses a run whose folder, with `free` bytes, could not take its next checkpoint and its models. It warns where
// there is no room for all the checkpoints that are to be kept.
void require_disk(const Replica& replica, const RunFolder& folder, std::uintmax_t free);

// That memory: the arena, the weights, their gradients and the optimiser's state.
struct TrainingMemory {
  TrainingMemory(const Replica& replica, Position* heartbeat);

  Store store;
  Weights weights;
};

}  // namespace cairn
