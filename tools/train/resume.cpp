#include "tools/train/resume.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/io/console.h"
#include "tools/detection/model_file.h"
#include "tools/train/data_changes.h"
#include "tools/train/update.h"

namespace cairn {
namespace {

constexpr const char* kRunKey = "run";  // the whole config
constexpr const char* kDataKey = "data";
constexpr const char* kDataSizeKey = "data_size";

std::string size_of_data(const Dataset& dataset) {
  std::size_t objects = 0;
  for (const ImageRecord& image : dataset.images) objects += image.objects.size();
  return fmt::format("{} images and {} objects", dataset.images.size(), objects);
}

bool fits(const TensorFile& checkpoint, const std::vector<Parameter>& parameters, Optimizer optimizer) {
  std::size_t tensors = 0;
  const auto holds = [&](const std::string& name, const Shape& shape) {
    ++tensors;
    return checkpoint.entries().contains(name) && checkpoint.entries().at(name).shape == shape;
  };
  const bool all_there = std::ranges::all_of(parameters, [&](const Parameter& parameter) {
    const Shape& shape = parameter.file_shape;
    if (parameter.update == Update::frozen) return holds(parameter.name, shape);
    return holds(parameter.name, shape) && holds(momentum_name(parameter), shape) &&
           (optimizer != Optimizer::adamw || holds(second_moment_name(parameter), shape));
  });
  return all_there && tensors == checkpoint.entries().size();
}

std::vector<Difference> with_rule(std::vector<Difference> changes, OnResume rule) {
  std::erase_if(changes, [&](const Difference& change) { return on_resume(change.key) != rule; });
  return changes;
}

// What the run last trained with. Its config.yaml may have been edited since.
SolverOptions last_solver(const RunFolder& folder) {
  for (const CheckpointFile& file : list_checkpoints(folder.checkpoints()) | std::views::reverse) {
    try {
      const Metadata saved = TensorFile(file.path).metadata();
      if (saved.contains(kRunKey)) return parse_config(saved.at(kRunKey), file.path).solver;
    } catch (const InputError&) {
      continue;  // the worker says so
    }
  }
  return load_config(folder.config()).solver;
}

}  // namespace

// A run's config has every default worked out, so decay points count as derived where they are the default's.
Config config_to_resume(const RunFolder& folder, Settings settings) {
  folder.require_run();
  const SolverOptions last = last_solver(folder);
  const bool derived = last.iterations && last.decay_at == usual_decay_points(*last.iterations);
  if (derived && load_config(folder.config()).solver.decay_at == last.decay_at) {
    settings.insert(settings.begin(), "solver.decay_at=null");
  }
  return load_config(folder.config(), settings);
}

Config config_to_replay(const RunFolder& folder, Settings settings, int iteration) {
  folder.require_run();
  for (const auto& change : read_log(folder.changes(), std::numeric_limits<int>::max(), SIZE_MAX)) {
    const std::string key = change.value("key", "");
    if (change.value("iteration", 0) < iteration || !key.starts_with("solver.")) continue;
    settings.insert(settings.begin(), key + "=" + change.value("before", ""));  // the earliest is applied last
  }
  return load_config(folder.config(), settings);
}

std::optional<CheckpointFile> find_checkpoint(const RunFolder& folder, int last_iteration, Damage damage) {
  for (auto files = list_checkpoints(folder.checkpoints()); !files.empty(); files.pop_back()) {
    const CheckpointFile& file = files.back();
    if (file.iteration > last_iteration) continue;
    try {
      if (TensorFile(file.path).metadata().contains(kRunKey)) return file;
      reject("{}: not a checkpoint", file.path.string());
    } catch (const DamagedFile& error) {
      say(fmt::format("warning: {}. Using {} instead.", error.what(),
                      files.size() > 1 ? "the checkpoint before it" : "the first weights"));
      if (damage == Damage::set_aside) fs::rename(file.path, file.path.string() + ".damaged");
    }
  }
  return {};
}

Metadata checkpoint_metadata(const Job& job, int iteration) {
  Metadata metadata = model_metadata(job.config);
  metadata.insert({{"iteration", std::to_string(iteration)},
                   {kRunKey, to_yaml(job.config)},
                   {kDataKey, std::to_string(job.fingerprint)},
                   {kDataSizeKey, size_of_data(job.train)}});
  return metadata;
}

void require_same_run(const RunFolder& folder, const Job& job) {
  const std::vector<Difference> changes = differences(load_config(folder.config()), job.config);
  if (changes.empty()) return;
  reject("{} holds a different run:{}\nChoose another --out, or change that run with `cairn resume` and --set.",
         folder.path.string(), describe(changes));
}

std::vector<Difference> changes_since(const TensorFile& checkpoint, const Job& job, const RunFolder& folder) {
  const Metadata& saved = checkpoint.metadata();
  std::vector<Difference> changes = differences(parse_config(saved.at(kRunKey), checkpoint.path()), job.config);
  const auto refuse = [&](const std::string& cause, const std::string& remedy) {
    reject("{}: cannot resume, as {}\n{}", folder.path.string(), cause, remedy);
  };
  const std::string fine_tune =
      "Fine-tune instead: train a new run with model.weights set to " + checkpoint.path().string();
  if (const auto misread = with_rule(changes, OnResume::misread); !misread.empty()) {
    refuse("its weights would compute something else with:" + describe(misread),
           "Keep what they were trained with, or train a new run from other weights.");
  }
  if (const auto refused = with_rule(changes, OnResume::refused); !refused.empty()) {
    refuse("a run cannot change these settings:" + describe(refused), fine_tune);
  }
  if (saved.at(kDataKey) != std::to_string(job.fingerprint)) {
    refuse(fmt::format("the training data has changed. It had {}, and has {}.{}", saved.at(kDataSizeKey),
                       size_of_data(job.train), describe_data_changes(folder, job)),
           fine_tune);
  }
  // As with another number of stages, whose overlaps may change.
  if (!fits(checkpoint, job.step.parameters, job.config.solver.optimizer)) {
    refuse("the model's shape has changed:" + describe(changes), fine_tune);
  }
  return changes;
}

void announce(const std::vector<Difference>& changes, const SolverOptions& solver, int iteration) {
  const std::vector<Difference> harmless = with_rule(changes, OnResume::harmless);
  std::vector<Difference> others = changes;
  std::erase_if(others, [](const Difference& change) { return on_resume(change.key) == OnResume::harmless; });
  if (!harmless.empty()) say("Changed settings that leave the result as it is:" + describe(harmless));
  if (!others.empty()) say("Changed settings:" + describe(others));
  const int last = *solver.iterations;
  if (others.empty() || iteration >= last) return;
  say(fmt::format("The learning rate is {:.3g} at iteration {} and {:.3g} at iteration {}, where solver.lr is {:.3g}.",
                  learning_rate(solver, iteration + 1), iteration + 1, learning_rate(solver, last), last, *solver.lr));
}

void load_checkpoint(const TensorFile& checkpoint, TrainingMemory& memory) {
  for (const auto& entry : memory.weights.layout().entries()) {
    memory.weights.set(entry, checkpoint.floats(entry.name));
    if (entry.update == Update::frozen) continue;
    const auto load = [&](const char* buffer, const std::string& name) {
      const std::vector<float> values = to_device_order(entry, checkpoint.floats(name));
      std::byte* place = memory.store.at(buffer).data() + entry.offset * sizeof(float);
      memory.store.device().upload(place, values.data(), values.size() * sizeof(float));
    };
    load(TrainingMemory::kMomentum, momentum_name(entry));
    if (memory.has_second_moment) load(TrainingMemory::kSecondMoment, second_moment_name(entry));
  }
}

std::string describe(const std::vector<Difference>& changes) {
  std::string text;
  for (const auto& [key, before, after] : changes) text += fmt::format("\n  {}: {} -> {}", key, before, after);
  return text;
}

}  // namespace cairn
