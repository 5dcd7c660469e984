#include "tools/config/heads.h"

#include "data/keypoints.h"
#include "engine/error.h"

namespace cairn {

void resolve_heads(Config& config, const Dataset& train) {
  const AugmentOptions& augment = config.input.augment;
  const bool flips = config.input.flip > 0 || augment.vertical_flip > 0;
  if (auto& head = config.model.keypoints) {
    if (!train.has_keypoints) {
      reject("the model has a keypoint head, but the training data has no keypoints; set model.keypoints to null");
    }
    config.skeleton = complete_skeleton(config.skeleton, train);
    head->count = static_cast<int>(config.skeleton.names.size());
    if (flips && !config.skeleton.swaps) {
      reject(
          "the keypoints have no names that tell left from right. Set model.keypoints.names or model.keypoints.swaps "
          "([] for none), or set input.flip and input.vertical_flip to 0");
    }
  }
  if (!config.model.densepose) return;
  if (!train.has_charts) {
    reject("the model has a DensePose head, but the training data has no dp_ points; set model.densepose to null");
  }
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
