#pragma once

// Taking a run up where it stopped.

#include <optional>

#include "tools/train/checkpoint.h"
#include "tools/train/memory.h"
#include "tools/train/run_folder.h"

namespace cairn {

// The run's config with these settings. Decay points that followed from its length are unset, so that they do again.
Config config_to_resume(const RunFolder& folder, Settings settings);
// The run's config with these settings, and with the solver as it was at that iteration.
Config config_to_replay(const RunFolder& folder, Settings settings, int iteration);

enum class Damage { set_aside, leave };

// The newest sound checkpoint up to an iteration. It says which were damaged.
std::optional<CheckpointFile> find_checkpoint(const RunFolder& folder, int last_iteration, Damage damage);

Metadata checkpoint_metadata(const Job& job, int iteration);

// For `cairn train` on a run that has begun: refuses a job that is not that run's.
void require_same_run(const RunFolder& folder, const Job& job);

// The settings in which the job differs from the checkpoint. Refuses other data, and what a key's OnResume does.
std::vector<Difference> changes_since(const TensorFile& checkpoint, const Job& job, const RunFolder& folder);
// Prints them, and the learning rate with which the run goes on after `iteration`.
void announce(const std::vector<Difference>& changes, const SolverOptions& solver, int iteration);

void load_checkpoint(const TensorFile& checkpoint, TrainingMemory& memory);

// One indented line for each.
std::string describe(const std::vector<Difference>& changes);

}  // namespace cairn
