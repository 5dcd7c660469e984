#include "tools/config/heads.h"

#include "data/keypoints.h"
#include "data/image/iuv.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// The annotations may be there and malformed, so what was left out is listed too.
[[noreturn]] void reject_head(const Dataset& train, std::string_view head, std::string_view annotations,
                              std::string_view key) {
  std::string message = fmt::format("the model has a {} head, but the training data has no {}; set model.{} to null",
                                    head, annotations, key);
  for (const std::string& line : describe("left out", train.problems, 10)) message += "\n" + line;
  throw InputError(message);
}

}  // namespace

void resolve_heads(Config& config, const Dataset& train) {
  const AugmentOptions& augment = config.input.augment;
  const bool flips = config.input.flip > 0 || augment.vertical_flip > 0;
  if (auto& head = config.model.keypoints) {
    if (!train.has_keypoints) reject_head(train, "keypoint", "keypoints that are labelled", "keypoints");
    check_keypoint_convention(train);
    config.skeleton = complete_skeleton(config.skeleton, train);
    head->count = static_cast<int>(config.skeleton.names.size());
    if (flips && !config.skeleton.swaps) {
      reject(
          "the keypoints have no names that tell left from right. Set model.keypoints.names or model.keypoints.swaps "
          "([] for none), or set input.flip and input.vertical_flip to 0");
    }
  }
  if (!config.model.densepose) return;
  if (!train.has_charts) reject_head(train, "DensePose", "dp_ points", "densepose");
  check_chart_convention(train);
  if (flips) reject("DensePose's u and v cannot be mirrored; set input.flip and input.vertical_flip to 0");
  if (augment.turn > 0 || augment.scale[1] > 1) {
    reject(
        "DensePose's annotations are not turned or cropped; set input.turn to 0, and input.scale_jitter to at most 1");
  }
}

LoaderOptions with_heads(LoaderOptions options, const Config& config) {
  const ModelOptions& model = config.model;
  options.masks = model.mask.has_value();
  if (model.keypoints) options.keypoint_twins = mirror_twins(config.skeleton);
  options.charts = model.densepose.has_value();
  return options;
}

ScoreOptions score_options(const Config& config) {
  const ModelOptions& model = config.model;
  return {.limit = model.detections.limit,
          .masks = model.mask.has_value(),
          .skeleton = model.keypoints ? std::optional(config.skeleton) : std::nullopt,
          .charts = model.densepose.has_value()};
}

}  // namespace cairn
