#include "tools/model/first_weights.h"

#include <cstdio>
#include <map>

#include <fmt/format.h>

#include "engine/error.h"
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

// With other values of these, the tensors would fit and yet compute something else.
void require_same_meaning(const Config& trained, const Config& config) {
  for (const auto& [key, before, after] : differences(trained, config)) {
    if (key == "input.order" || key == "input.mean" || key == "input.std" || key == "model.backbone.stride_in_1x1") {
      reject("{}: it was trained with {}: {}, and this config has {}", config.weights.string(), key, before, after);
    }
  }
}

// A head that only one of the two models has.
struct UnsharedHead {
  std::string_view name;
  bool is_new = false;
};

std::vector<UnsharedHead> unshared_heads(const ModelOptions& before, const ModelOptions& after) {
  std::vector<UnsharedHead> heads;
  const auto compare = [&](std::string_view name, auto head) {
    if ((before.*head).has_value() != (after.*head).has_value()) heads.push_back({name, (after.*head).has_value()});
  };
  compare("mask", &ModelOptions::mask);
  compare("keypoint", &ModelOptions::keypoints);
  compare("densepose", &ModelOptions::densepose);
  return heads;
}

// How a parameter's first axis holds the classes.
struct ClassRows {
  int each = 0;             // rows of one class; 0 where it holds none
  bool background = false;  // comes last
};

ClassRows class_rows(const std::string& name, const ModelOptions& model) {
  if (name.find(".cls_score.") != std::string::npos) return {1, true};
  if (name.find(".bbox_pred.") != std::string::npos && model.box.stage_ious.size() == 1) return {4};
  return {name.starts_with("roi_heads.mask_head.predictor.") ? 1 : 0};
}

// For each of `classes`, its label among `known`, or -1.
std::vector<int> match_classes(const std::vector<std::string>& classes, const std::vector<std::string>& known) {
  std::map<std::string_view, int> labels;
  for (int label = 0; label < std::ssize(known); ++label) labels.emplace(known[label], label);
  std::vector<int> matches(classes.size());
  std::ranges::transform(classes, matches.begin(),
                         [&](const std::string& name) { return labels.contains(name) ? labels.at(name) : -1; });
  return matches;
}

Assignment assign_by_class(const Parameter& parameter, ClassRows rows, const std::vector<int>& matches, int known) {
  Assignment assignment{&parameter, parameter.name};
  if (rows.each == 0) return assignment;
  assignment.tensor_rows = known * rows.each + rows.background;
  for (const int match : matches) {
    for (int row = 0; row < rows.each; ++row) assignment.rows.push_back(match < 0 ? -1 : match * rows.each + row);
  }
  if (rows.background) assignment.rows.push_back(known);
  return assignment;
}

void report_classes(const Config& config, const std::vector<int>& matches, std::size_t known) {
  std::vector<std::string_view> kept = {"the background"};
  std::vector<std::string_view> fresh;
  for (std::size_t label = 0; label < matches.size(); ++label) {
    (matches[label] < 0 ? fresh : kept).push_back(config.data.classes[label]);
  }
  fmt::print(stderr, "{} has other classes, {} in all\n  kept: {}\n", config.weights.string(), known,
             fmt::join(kept, ", "));
  if (!fresh.empty()) fmt::print(stderr, "  starting fresh: {}\n", fmt::join(fresh, ", "));
}

void load_detector(Weights& weights, const Config& config) {
  const TensorFile file(config.weights);
  if (!describes_itself(file)) return load_weights(weights, file);
  const Config trained = read_model_config(file);
  require_same_meaning(trained, config);

  const std::vector<UnsharedHead> heads = unshared_heads(trained.model, config.model);
  const auto is_skipped = [&](const std::string& name) {
    return name.starts_with(kOptimizerPrefix) || std::ranges::any_of(heads, [&](const UnsharedHead& head) {
             return name.starts_with(fmt::format("roi_heads.{}_", head.name));
           });
  };
  const std::vector<int> matches = match_classes(config.data.classes, trained.data.classes);
  std::vector<Assignment> assignments;
  for (const Parameter& parameter : weights.layout().entries()) {
    if (is_skipped(parameter.name)) continue;
    assignments.push_back(
        assign_by_class(parameter, class_rows(parameter.name, config.model), matches, trained.model.classes));
  }
  load_tensors(weights, file, assignments, is_skipped);
  if (trained.data.classes != config.data.classes) report_classes(config, matches, trained.data.classes.size());
  for (const auto& [name, is_new] : heads) {
    fmt::print(stderr, "the {} head {}\n", name, is_new ? "starts fresh" : "of model.weights is not used");
  }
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
