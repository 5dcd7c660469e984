#include <limits>
#include <ranges>

#include <nlohmann/json.hpp>

#include "engine/train/checkpoint.h"
#include "tools/cli/commands.h"
#include "tools/detection/initial_weights.h"
#include "tools/detection/task.h"

namespace cairn {
namespace {

// What the run last trained with. Its config.yaml may have been edited since.
SolverOptions last_solver(const RunFolder& folder) {
  for (const CheckpointFile& file : list_checkpoints(folder.checkpoints()) | std::views::reverse) {
    try {
      const Metadata saved = TensorFile(file.path).metadata();
      if (saved.contains(kRunConfigKey)) return parse_config(saved.at(kRunConfigKey), file.path).solver;
    } catch (const InputError&) {
      continue;  // the worker says so
    }
  }
  return load_config(folder.config()).solver;
}

// A run's config has every default worked out. Decay points that are the default's are unset, to follow a new length.
Config config_to_resume(const RunFolder& folder, Settings settings) {
  folder.require_run();
  const SolverOptions last = last_solver(folder);
  const bool derived = last.iterations && last.decay_at == usual_decay_points(*last.iterations);
  if (derived && load_config(folder.config()).solver.decay_at == last.decay_at) {
    settings.insert(settings.begin(), "solver.decay_at=null");
  }
  return load_config(folder.config(), settings);
}

// With the solver as it was at that iteration.
Config config_to_replay(const RunFolder& folder, Settings settings, int iteration) {
  folder.require_run();
  for (const auto& change : read_log(folder.changes(), std::numeric_limits<int>::max(), SIZE_MAX)) {
    const std::string key = change.value("key", "");
    if (change.value("iteration", 0) < iteration || !key.starts_with("solver.")) continue;
    settings.insert(settings.begin(), key + "=" + change.value("before", ""));  // the earliest is applied last
  }
  return load_config(folder.config(), settings);
}

}  // namespace

int train_command(const fs::path& file, const RunFolder& run, const Settings& settings, const RunOptions& options) {
  Config config = load_config(file, settings);
  check_trainable(config);
  fit_input_to_backbone(config, run.has_begun() ? std::optional(load_config(run.config())) : std::nullopt);
  return run_job(detection_job(config, run), options);
}

int resume_command(const RunFolder& run, const Settings& settings, const RunOptions& options) {
  const Config config = config_to_resume(run, settings);
  check_trainable(config);
  return run_job(detection_job(config, run, Purpose::resume), options);
}

int replay_command(const RunFolder& run, int iteration, const Settings& settings, const RunOptions& options) {
  const Config config = config_to_replay(run, settings, iteration);
  if (iteration < 1 || iteration > config.solver.iterations.value_or(iteration)) {
    reject("--iteration is {}, but the run has iterations 1 to {}", iteration, config.solver.iterations.value_or(0));
  }
  check_trainable(config);
  Job job = detection_job(config, run, Purpose::replay);
  job.inspection = {iteration, {iteration}, true};
  return run_job(job, options);
}

}  // namespace cairn
