#include <algorithm>
#include <cmath>

#include "engine/io/error.h"
#include "tools/config/config.h"

namespace cairn {

void check_trainable(const Config& config) {
  if (config.data.train.empty()) reject("data.train is not set, so there is nothing to train on");

  const BackboneOptions& backbone = config.model.backbone;
  if (config.weights.empty() && config.backbone_weights.empty() &&
      (backbone.norm == Norm::frozen_bn || backbone.freeze > 0)) {
    reject(
        "model.backbone.{} would freeze random weights. Set model.backbone.weights or model.weights, or train from "
        "scratch with model.backbone.norm=group and model.backbone.freeze=0",
        backbone.norm == Norm::frozen_bn ? "norm: frozen_bn" : fmt::format("freeze: {}", backbone.freeze));
  }
  const ModelOptions& model = config.model;
  const std::string kind = config.validate.metric.substr(0, config.validate.metric.find('.'));
  if ((kind == "mask" && !model.mask) || (kind == "keypoints" && !model.keypoints) ||
      (kind == "densepose" && !model.densepose)) {
    reject("validate.metric is {}, but model.{} is null", config.validate.metric, kind);
  }
  if (config.solver.optimizer == Optimizer::adamw && config.solver.momentum == 1) {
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

std::vector<int> usual_decay_points(int iterations) {
  const auto after = [&](std::int64_t ninths) { return static_cast<int>(std::max(iterations * ninths / 9, 1L)); };
  return {after(6), after(8)};
}

void resolve_for_data(Config& config, const std::vector<std::string>& classes, int images) {
  config.data.classes = classes;
  config.model.classes = static_cast<int>(classes.size());

  SolverOptions& solver = config.solver;
  if (solver.epochs) {
    const double needed = std::ceil(*solver.epochs * images / solver.batch);
    if (needed > 1e9) reject("solver.epochs: {} epochs are more than 1000000000 iterations", *solver.epochs);
    solver.iterations = std::max(static_cast<int>(needed), 1);
    solver.epochs.reset();
  }
  const int iterations = *solver.iterations;
  const bool adamw = solver.optimizer == Optimizer::adamw;
  if (!solver.lr) solver.lr = adamw ? 0.0001 * std::sqrt(solver.batch / 16.0) : 0.02 * solver.batch / 16;
  if (!solver.weight_decay) solver.weight_decay = adamw ? 0.05 : 0.0001;
  if (!solver.warmup) solver.warmup = std::min(1000, iterations / 10);
  if (!solver.decay_at) solver.decay_at = usual_decay_points(iterations);
  if (!config.validate.every) config.validate.every = std::max(iterations / 10, 1);
}

}  // namespace cairn
