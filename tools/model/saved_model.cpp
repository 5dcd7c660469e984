#include "tools/model/saved_model.h"

#include "engine/error.h"
#include "tools/model/model_file.h"

namespace cairn {
namespace {

Blueprint<InferencePorts> resolve_and_plan(Config& config, const Device& device) {
  resolve_for_device(config, device);
  return plan_inference(config);
}

}  // namespace

fs::path model_path(const fs::path& file_or_run) {
  if (!fs::is_directory(file_or_run)) return file_or_run;
  fs::path path = file_or_run / "model.safetensors";
  if (!fs::exists(path)) reject("{}: not a finished run: it has no model.safetensors", file_or_run.string());
  return path;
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
