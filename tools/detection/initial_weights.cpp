#include "tools/detection/initial_weights.h"

#include <cstdio>

#include <fmt/format.h>

#include "engine/io/error.h"
#include "models/weights/hub.h"
#include "models/weights/backbone_weights.h"
#include "models/weights/fine_tuning.h"
#include "tools/detection/model_file.h"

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
  if (const auto description = description_beside(file.path())) read_timm_config(*description);  // refuses variants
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

void replace_default_statistics(InputOptions& input, const PixelStatistics& statistics) {
  const InputOptions defaults;
  if (input.mean == defaults.mean) input.mean = statistics.mean;
  if (input.std == defaults.std) input.std = statistics.std;
}

}  // namespace

void fit_input_to_backbone(Config& config, const std::optional<Config>& begun) {
  if (!config.weights.empty() || config.backbone_weights.empty()) return;
  if (begun) return replace_default_statistics(config.input, {begun->input.mean, begun->input.std});
  const std::optional<fs::path> description = fetch_description(config.backbone_weights);
  const std::optional<PixelStatistics> statistics = description.and_then(read_timm_config);
  if (!statistics) return;

  const Config given = config;
  replace_default_statistics(config.input, *statistics);
  for (const auto& [key, before, after] : differences(given, config)) {
    fmt::print(stderr, "{} is {}, as {} was trained\n", key, after, config.backbone_weights);
  }
  Config trained = config;
  trained.input.order = ChannelOrder::rgb;
  trained.input.mean = statistics->mean;
  trained.input.std = statistics->std;
  if (config.model.backbone.depth >= 50) trained.model.backbone.stride_in_1x1 = false;
  for (const auto& [key, theirs, ours] : differences(trained, config)) {
    fmt::print(stderr, "warning: {} was trained with {}: {}, and this config has {}\n", config.backbone_weights, key,
               theirs, ours);
  }
}

void set_initial_weights(Weights& weights, const Config& config) {
  for (const Parameter& parameter : weights.layout().entries()) weights.initialize(parameter, config.seed);
  if (!config.weights.empty()) {
    load_detector(weights, config);
  } else if (!config.backbone_weights.empty()) {
    load_backbone(weights, config);
  }
}

}  // namespace cairn
