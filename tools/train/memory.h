#pragma once

#include "engine/runtime/weights.h"
#include "tools/train/job.h"
#include "tools/train/run_folder.h"

namespace cairn {

// All that a job holds on its device.
std::size_t needed_bytes(const Job& job);

// Refuses a job that needs more than `free`, and says what would fit.
void require_memory(const Job& job, std::size_t free);

// Refuses a run whose folder, with `free` bytes, could not take its next checkpoint and its models. It warns where
// there is no room for all the checkpoints that are to be kept.
void require_disk(const Job& job, const RunFolder& folder, std::uintmax_t free);

// That memory: the arena, the weights, their gradients and the optimiser's state.
struct TrainingMemory {
  static constexpr const char* kMomentum = "momentum";
  static constexpr const char* kSecondMoment = "second_moment";  // AdamW's
  static constexpr const char* kGradientSum = "gradient_sum";    // over the parts, where there are several

  TrainingMemory(const Job& job, Position* heartbeat);

  Store store;
  Weights weights;
  bool has_second_moment;
};

}  // namespace cairn
