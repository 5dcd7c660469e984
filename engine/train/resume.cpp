#include "engine/train/resume.h"

#include <algorithm>
#include <ranges>

#include <fmt/format.h>

#include "engine/io/console.h"
#include "engine/io/text.h"

namespace cairn {
namespace {

constexpr const char* kDataKey = "data";
constexpr const char* kDataSizeKey = "data_size";

// One indented line for each.
std::string describe(const std::vector<Difference>& changes) {
  std::string text;
  for (const auto& [key, before, after] : changes) text += fmt::format("\n  {}: {} -> {}", key, before, after);
  return text;
}

bool fits(const TensorFile& checkpoint, const std::vector<Parameter>& parameters, const Optimizer& optimizer) {
  std::size_t tensors = 0;
  const auto holds = [&](const std::string& name, const Shape& shape) {
    ++tensors;
    return checkpoint.entries().contains(name) && checkpoint.entries().at(name).shape == shape;
  };
  const bool all_there = std::ranges::all_of(parameters, [&](const Parameter& parameter) {
    const Shape& shape = parameter.file_shape;
    const auto holds_state = [&](const std::string& state) { return holds(state_name(state, parameter), shape); };
    return holds(parameter.name, shape) &&
           (parameter.update == Update::frozen || std::ranges::all_of(optimizer.state(), holds_state));
  });
  return all_there && tensors == checkpoint.entries().size();
}

std::vector<Difference> with_rule(std::vector<Difference> changes, const Task& task, OnResume rule) {
  std::erase_if(changes, [&](const Difference& change) { return task.on_resume(change.key) != rule; });
  return changes;
}

std::map<std::string, std::string> settings_by_line(const std::string& config) {
  std::map<std::string, std::string> settings;
  for (const auto& line : config | std::views::split('\n')) {
    const std::string_view text(line);
    const std::size_t colon = std::min(text.find(':'), text.size());
    settings[std::string(trim(text.substr(0, colon)))] = trim(text.substr(colon), ": \r");
  }
  return settings;
}

}  // namespace

std::vector<Difference> Task::changes_since(const std::string& config, const fs::path& /*file*/) const {
  std::map<std::string, std::string> before = settings_by_line(config);
  std::vector<Difference> changes;
  for (const auto& [key, value] : settings_by_line(spec.config)) {
    if (before[key] != value) changes.push_back({key, before[key], value});
  }
  return changes;
}

CheckpointFile find_checkpoint(const RunFolder& folder, int last_iteration, Damage damage) {
  for (auto files = list_checkpoints(folder.checkpoints()); !files.empty(); files.pop_back()) {
    const CheckpointFile& file = files.back();
    if (file.iteration > last_iteration) continue;
    try {
      if (TensorFile(file.path).metadata().contains(kRunConfigKey)) return file;
      reject("{}: not a checkpoint", file.path.string());
    } catch (const DamagedFile& error) {
      say(fmt::format("warning: {}. Using {} instead.", error.what(),
                      files.size() > 1 ? "the checkpoint before it" : "the initial weights"));
      if (damage == Damage::set_aside) fs::rename(file.path, file.path.string() + ".damaged");
    }
  }
  return {};
}

Metadata checkpoint_metadata(const Replica& replica, int iteration) {
  Metadata metadata = replica.spec.model_metadata;
  metadata.insert({{"iteration", std::to_string(iteration)},
                   {kRunConfigKey, replica.spec.config},
                   {kDataKey, std::to_string(replica.spec.data.fingerprint)},
                   {kDataSizeKey, replica.spec.data.size}});
  return metadata;
}

std::vector<Difference> changes_since(const RunFolder& folder, const Replica& replica) {
  return replica.task->changes_since(read_file(folder.config()), folder.config());
}

void require_same_run(const RunFolder& folder, const Replica& replica) {
  const std::vector<Difference> changes = changes_since(folder, replica);
  if (changes.empty()) return;
  reject("{} holds a different run:{}\nChoose another --out, or change that run by adding --set to:\n  {}",
         folder.path.string(), describe(changes), replica.job.wording.resume);
}

std::vector<Difference> changes_since(const TensorFile& checkpoint, const Replica& replica, const RunFolder& folder) {
  const Metadata& saved = checkpoint.metadata();
  const Task& task = *replica.task;
  std::vector<Difference> changes = task.changes_since(saved.at(kRunConfigKey), checkpoint.path());
  const auto refuse = [&](const std::string& cause, const std::string& remedy) {
    reject("{}: cannot resume, as {}\n{}", folder.path.string(), cause, remedy);
  };
  const std::string& warm_start = replica.job.wording.warm_start;
  const std::string fine_tune = warm_start.empty() ? "Train a new run instead."
                                                   : fmt::format("Fine-tune instead: train a new run with {} set to {}",
                                                                 warm_start, checkpoint.path().string());
  if (const auto misread = with_rule(changes, task, OnResume::misread); !misread.empty()) {
    refuse("its weights would compute something else with:" + describe(misread),
           "Keep what they were trained with, or train a new run from other weights.");
  }
  if (const auto refused = with_rule(changes, task, OnResume::refused); !refused.empty()) {
    refuse("a run cannot change these settings:" + describe(refused), fine_tune);
  }
  if (saved.at(kDataKey) != std::to_string(replica.spec.data.fingerprint)) {
    refuse(fmt::format("the training data has changed. It had {}, and has {}.{}", saved.at(kDataSizeKey),
                       replica.spec.data.size, task.describe_data_changes(folder)),
           fine_tune);
  }
  // A setting that may change can still add a layer.
  if (!fits(checkpoint, replica.step.parameters, *replica.spec.optimizer)) {
    refuse("the model's shape has changed:" + describe(changes), fine_tune);
  }
  return changes;
}

void announce(const std::vector<Difference>& changes, const Task& task, int iteration) {
  const std::vector<Difference> harmless = with_rule(changes, task, OnResume::harmless);
  std::vector<Difference> others = changes;
  std::erase_if(others, [&](const Difference& change) { return task.on_resume(change.key) == OnResume::harmless; });
  if (!harmless.empty()) say("Changed settings that leave the result as it is:" + describe(harmless));
  if (!others.empty()) say("Changed settings:" + describe(others));
  const int last = task.spec.iterations;
  const Optimizer& optimizer = *task.spec.optimizer;
  if (others.empty() || iteration >= last) return;
  say(fmt::format("The learning rate is {:.3g} at iteration {} and {:.3g} at iteration {}, where solver.lr is {:.3g}.",
                  optimizer.learning_rate(iteration + 1), iteration + 1, optimizer.learning_rate(last), last,
                  optimizer.base_learning_rate()));
}

void load_checkpoint(const TensorFile& checkpoint, const Optimizer& optimizer, TrainingMemory& memory) {
  for (const auto& entry : memory.weights.layout().entries()) {
    memory.weights.set(entry, checkpoint.floats(entry.name));
    if (entry.update == Update::frozen) continue;
    for (const std::string& state : optimizer.state()) {
      const std::vector<float> values = to_device_order(entry, checkpoint.floats(state_name(state, entry)));
      std::byte* place = memory.store.at(state).data() + entry.offset * sizeof(float);
      memory.store.device().upload(place, values.data(), values.size() * sizeof(float));
    }
  }
}

}  // namespace cairn
