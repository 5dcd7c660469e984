#include <algorithm>
#include <cmath>

#include "engine/io/error.h"
#include "tools/config/config.h"

namespace cairn {

void check_trainable(const Config& config) {
  if (config.data.train.empty()) reject("data.train is not set, so there is nothing to train on");

  const std::string freezing = config.model.backbone->freezing_setting();
  if (config.weights.empty() && config.backbone_weights.empty() && !freezing.empty()) {
    reject(
        "{} would freeze random weights. Set model.backbone.weights or model.weights, or train a ResNet from scratch "
        "with model.backbone.norm=group and model.backbone.freeze=0",
        freezing);
  }
  for (const auto& head : config.all_heads) {
    if (head->is_used || !config.validate.metric.starts_with(fmt::format("{}.", head->facts.name))) continue;
    reject("validate.metric is {}, but model.{} is null", config.validate.metric, head->facts.name);
  }
  if (config.solver.optimizer == UpdateRule::adamw && config.solver.momentum == 1) {
    reject("solver.momentum must be below 1 for AdamW");
  }
  if (config.validate.patience && config.data.val.empty()) reject("validate.patience needs data.val");
}

void resolve_for_device(Config& config, const Device& device, int images_at_once) {
  const bool gpu = device.target() == Target::cuda;
  // Each padded shape costs a GPU a recording. Large batches have few shapes, as they are padded to their largest
  // image.
  if (config.input.pad_to == 0) config.input.pad_to = gpu && images_at_once < 8 ? 64 : 32;
  if (config.precision == Precision::automatic) {
    config.precision = gpu && device.has_fast_bf16() ? Precision::bf16 : Precision::fp32;
  }
  config.model.storage = config.precision == Precision::bf16 ? DType::bf16 : DType::f32;
  config.model.pixels = {config.input.mean, config.input.std};
}

void resolve_for_data(Config& config, const std::vector<std::string>& classes, int images) {
  config.data.classes = classes;
  config.model.classes = static_cast<int>(classes.size());

  config.solver = resolved(config.solver, images);
  if (!config.validate.every) config.validate.every = std::max(*config.solver.iterations / 10, 1);
}

}  // namespace cairn
