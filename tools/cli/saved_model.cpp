#include "tools/cli/saved_model.h"

#include <cstdio>
#include <set>

#include <unistd.h>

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

void protect_inputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs) {
  std::set<fs::path> guarded;
  for (const fs::path& input : inputs) guarded.insert(fs::weakly_canonical(input));
  for (const fs::path& output : outputs) {
    if (!fs::exists(output)) continue;
    if (fs::is_directory(output)) reject("{}: cannot write: it is a folder", output.string());
    const fs::path place = fs::canonical(output);
    if (guarded.contains(place) || guarded.contains(place.parent_path())) {
      reject("{} is an input, and would be overwritten: choose another --out", output.string());
    }
  }
}

void show_progress(int done, std::size_t total) {
  if (isatty(STDERR_FILENO) == 0) return;
  fmt::print(stderr, "\r{} of {} images{}", done, total, std::cmp_equal(done, total) ? "\n" : "");
}

}  // namespace cairn
