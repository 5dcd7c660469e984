#include "tools/train/resume.h"

#include <algorithm>

#include "tools/model/model_file.h"
#include "tools/train/console.h"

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

}  // namespace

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
  const auto refuse = [&](const std::string& what) {
    reject("{}: cannot resume, as {}{}\nFine-tune instead: train a new run with model.weights set to {}",
           folder.path.string(), what, describe(changes), checkpoint.path().string());
  };
  if (saved.at(kDataKey) != std::to_string(job.fingerprint)) {
    refuse(fmt::format("the training data has changed. It had {}, and has {}.", saved.at(kDataSizeKey),
                       size_of_data(job.train)));
  }
  if (std::ranges::count(changes, "solver.optimizer", &Difference::key) != 0) refuse("the optimiser has changed:");
  if (!fits(checkpoint, job.step.parameters, job.config.solver.optimizer)) refuse("the model's shape has changed:");
  return changes;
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
