#pragma once

// Taking a run up where it stopped.

#include <optional>

#include "engine/train/checkpoint.h"
#include "engine/train/memory.h"

namespace cairn {

enum class Damage { set_aside, leave };

// The newest valid checkpoint up to an iteration, or else iteration 0. It says which were damaged.
CheckpointFile find_checkpoint(const RunFolder& folder, int last_iteration, Damage damage);

Metadata checkpoint_metadata(const Replica& replica, int iteration);

// The settings in which the task differs from the run's config.yaml.
std::vector<Difference> changes_since(const RunFolder& folder, const Replica& replica);
// For Purpose::train on a run that has begun: refuses a job that is not that run's.
void require_same_run(const RunFolder& folder, const Replica& replica);

// The settings in which the job differs from the checkpoint. Refuses other data, and what a key's OnResume does.
std::vector<Difference> changes_since(const TensorFile& checkpoint, const Replica& replica, const RunFolder& folder);
// Prints them, and the learning rate with which the run goes on after `iteration`.
void announce(const std::vector<Difference>& changes, const Task& task, int iteration);

void load_checkpoint(const TensorFile& checkpoint, const Optimizer& optimizer, TrainingMemory& memory);

}  // namespace cairn
