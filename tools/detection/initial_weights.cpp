#include "tools/detection/initial_weights.h"

#include <cstdio>
#include <ranges>

#include <fmt/format.h>

#include "engine/io/error.h"
#include "models/weights/backbone_weights.h"
#include "models/weights/fine_tuning.h"
#include "models/weights/hub.h"
#include "tools/detection/model_file.h"
#include "tools/detection/saved_model.h"

namespace cairn {
namespace {

void load_detector(Weights& weights, const Config& config) {
  const TensorFile file(choose_model_file(config.weights).path);
  if (!describes_itself(file)) return load_weights(weights, file);
  const Config trained = read_model_config(file);
  for (const auto& [key, before, after] : differences(trained, config)) {
    if (on_resume(key) == OnResume::misread) {
      reject("{}: it was trained with {}: {}, and this config has {}", file.path().string(), key, before, after);
    }
  }
  std::vector<Vocabulary> vocabularies{{"classes", trained.data.classes, config.data.classes, kBoxClassRows}};
  std::vector<std::string_view> skipped;
  std::string notes;
  for (const auto& [before, head] : std::views::zip(trained.all_heads, config.all_heads)) {
    if (before->is_used && head->is_used) head->fine_tune(*before, vocabularies);
    if (before->is_used == head->is_used) continue;
    skipped.append_range(head->facts.prefixes);
    notes += fmt::format("the {} head {}\n", head->facts.noun,
                         head->is_used ? "starts fresh" : "of model.weights is not used");
  }
  load_by_name(weights, file, vocabularies, skipped);
  fmt::print(stderr, "{}", notes);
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
  const auto statistics = description ? read_timm_config(*description, *config.model.backbone) : std::nullopt;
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
  trained.model.backbone->follow_timm();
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
    load_backbone(weights, *config.model.backbone, config.backbone_weights);
  }
}

}  // namespace cairn
