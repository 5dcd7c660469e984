#include "models/weights/backbone_weights.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "engine/io/error.h"
#include "engine/runtime/weights_file.h"
#include "models/weights/hub.h"

namespace cairn {
namespace {

constexpr std::string_view kBackbonePrefix = "backbone.bottom_up.";
// These change only the classifier, the training, or the shape of a tensor, which loading checks.
constexpr std::array<std::string_view, 7> kHarmlessModelArguments{
    "num_classes", "global_pool", "in_chans", "drop_rate", "drop_path_rate", "drop_block_rate", "zero_init_last"};

void require_plain(const fs::path& path, const nlohmann::json& config, const std::vector<std::string_view>& known) {
  const std::string architecture = config.at("architecture");
  if (known.empty())
    reject("{}: this backbone takes no pretrained weights: set model.backbone.weights to null", path.string());
  if (!std::ranges::contains(known, architecture)) {
    reject("{}: these weights are a {}, and model.backbone.weights must be one of: {}", path.string(), architecture,
           fmt::join(known, ", "));
  }
  const nlohmann::json arguments = config.value("model_args", nlohmann::json());
  for (const auto& argument : arguments.items()) {
    if (std::ranges::contains(kHarmlessModelArguments, argument.key())) continue;
    reject("{}: these weights are a {} with {}: {}, and model.backbone.weights must be a plain one", path.string(),
           architecture, argument.key(), argument.value().dump());
  }
}

std::array<float, 3> read_channels(const fs::path& path, const nlohmann::json& section, const char* key, float least) {
  const std::vector<double> shares = section.at(key);
  const auto in_range = [&](double share) { return share * 255 >= least && share <= 1; };
  if (shares.size() != 3 || !std::ranges::all_of(shares, in_range)) {
    reject("{}: {} should be three numbers from {:.2g} to 1", path.string(), key, least / 255);
  }
  std::array<float, 3> levels{};
  std::ranges::transform(shares, levels.begin(), [](double share) { return static_cast<float>(share * 255); });
  return levels;
}

}  // namespace

std::optional<PixelStatistics> read_timm_config(const fs::path& path, const Backbone& backbone) try {
  const auto config = nlohmann::json::parse(read_file(path));
  if (!config.contains("architecture")) return {};
  require_plain(path, config, backbone.timm_architectures());
  const nlohmann::json pretrained = config.value("pretrained_cfg", config);  // older files have no such section
  if (!pretrained.contains("mean") && !pretrained.contains("std")) return {};
  return PixelStatistics{read_channels(path, pretrained, "mean", 0), read_channels(path, pretrained, "std", 1)};
} catch (const nlohmann::json::exception& error) {
  reject("{}: cannot be read as timm's config: {}", path.string(), error.what());
}

void load_backbone(Weights& weights, const Backbone& backbone, const std::string& source) {
  const TensorFile file(fetch_weights(source));
  if (const auto description = description_beside(file.path())) read_timm_config(*description, backbone);
  backbone.check_weights(file);
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) {
    if (!parameter.name.starts_with(kBackbonePrefix)) continue;
    assignments.push_back({&parameter, backbone.timm_name(parameter.name.substr(kBackbonePrefix.size()))});
  }
  load_tensors(weights, file, assignments, [&](const std::string& name) { return backbone.is_spare(name); });
}

}  // namespace cairn
