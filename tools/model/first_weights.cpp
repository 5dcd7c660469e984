#include "tools/model/first_weights.h"

#include <fmt/format.h>

#include "engine/error.h"
#include "tools/model/fine_tuning.h"
#include "tools/model/hub.h"
#include "tools/model/model_file.h"

namespace cairn {
namespace {

constexpr std::string_view kBackbonePrefix = "backbone.bottom_up.";

// From Detectron2's "stem.conv1.norm.bias" to "bn1.bias", or "res3.0.shortcut.weight" to
// "layer2.0.downsample.0.weight".
std::string torchvision_name(std::string_view name) {
  const std::string_view leaf = name.substr(name.rfind('.'));
  name.remove_suffix(leaf.size());
  const bool is_norm = name.ends_with(".norm");
  if (is_norm) name = name.substr(0, name.rfind('.'));

  const std::string_view block = name.substr(0, name.rfind('.'));
  const std::string prefix = block == "stem" ? "" : fmt::format("layer{}{}.", block[3] - '1', block.substr(4));
  if (name.ends_with("shortcut")) return fmt::format("{}downsample.{}{}", prefix, is_norm ? 1 : 0, leaf);
  return fmt::format("{}{}{}{}", prefix, is_norm ? "bn" : "conv", name.back(), leaf);
}

void load_backbone(Weights& weights, const Config& config) {
  const TensorFile file(fetch_weights(config.backbone_weights));
  if (config.model.backbone.norm == Norm::group && file.entries().contains("bn1.running_mean")) {
    reject(
        "model.backbone.weights: {} was trained with batch norm, whose statistics do not fit model.backbone.norm: "
        "group. Use frozen_bn, or set model.backbone.weights to null",
        config.backbone_weights);
  }
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) {
    if (!parameter.name.starts_with(kBackbonePrefix)) continue;
    assignments.push_back({&parameter, torchvision_name(parameter.name.substr(kBackbonePrefix.size()))});
  }
  load_tensors(weights, file, assignments, [](const std::string& name) {
    return name.starts_with("fc.") || name.ends_with("num_batches_tracked");
  });
}

}  // namespace

void set_first_weights(Weights& weights, const Config& config) {
  for (const Parameter& parameter : weights.layout().entries()) weights.initialize(parameter, config.seed);
  if (!config.weights.empty()) {
    load_detector(weights, config);
  } else if (!config.backbone_weights.empty()) {
    load_backbone(weights, config);
  }
}

}  // namespace cairn
