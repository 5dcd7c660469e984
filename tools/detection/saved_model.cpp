#include "tools/detection/saved_model.h"

#include "engine/io/error.h"
#include "engine/train/checkpoint.h"
#include "tools/detection/model_file.h"

namespace cairn {
namespace {

Blueprint resolve_and_plan(Config& config, const Device& device) {
  resolve_for_device(config, device);
  return plan_inference(config);
}

// A model describes itself, so it stays usable where its run's config is missing or spoilt.
std::optional<Config> config_if_sound(const RunFolder& run) {
  try {
    return load_config(run.config());
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

ModelChoice choose_model_file(const fs::path& file_or_run) {
  if (!fs::is_directory(file_or_run)) return {file_or_run};
  const RunFolder run{file_or_run};
  const std::optional<Config> config = config_if_sound(run);
  const std::vector<CheckpointFile> checkpoints = list_checkpoints(run.checkpoints());
  const bool has_model = fs::exists(run.model());
  // A run that went on without its data.val has left its best model behind.
  if (fs::exists(run.best()) && !(config && config->data.val.empty() && (has_model || !checkpoints.empty()))) {
    return {run.best(), has_model ? "the run's best model" : "the unfinished run's best model so far"};
  }
  // While a run is being extended, its model is from the earlier end.
  const int planned = config ? config->solver.iterations.value_or(0) : 0;
  if (!checkpoints.empty() && (!has_model || checkpoints.back().iteration < planned)) {
    return {checkpoints.back().path, "the unfinished run's newest checkpoint"};
  }
  if (!has_model) reject("{}: it has no best.safetensors, model.safetensors or checkpoint", file_or_run.string());
  return {run.model(), "the run's last model"};
}

RunFolder run_of_model(const fs::path& file) {
  const RunFolder folder{file.parent_path()};
  return folder.path.filename() == folder.checkpoints().filename() ? RunFolder{folder.path.parent_path()} : folder;
}

Config read_inference_config(const TensorFile& file, const Settings& settings) {
  Config config = read_model_config(file, settings);
  const RunFolder folder = run_of_model(file.path());
  if (config.input.range != PixelRange{} || !folder.holds_run()) return config;
  if (const auto run = config_if_sound(folder); run && !run->input.range.is_chosen())
    config.input.range = run->input.range;
  return config;
}

SavedModel::SavedModel(const TensorFile& file, Config config, int threads, int card)
    : device_(open_device({config.device, threads, card})),
      blueprint_(resolve_and_plan(config, *device_)),
      store_(*device_, blueprint_.plan.bytes),
      weights_(store_, ParameterLayout(blueprint_.parameters)),
      detector_(config, blueprint_, store_) {
  load_weights(weights_, file);
}

}  // namespace cairn
