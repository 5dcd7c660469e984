#pragma once

#include "engine/runtime/weights.h"
#include "tools/config/config.h"

namespace cairn {

// Where input.mean and input.std have their defaults, gives them the values that the backbone was trained with. A run
// that has `begun` with a config keeps those of that config. Says what it changes, and warns of settings that do not
// suit the backbone. It may download the backbone's config.json.
void fit_input_to_backbone(Config& config, const std::optional<Config>& begun = {});

// Gives a run its initial weights: model.weights, or else random ones from the seed over model.backbone.weights.
// Takes a resolved config. It may download the backbone, and says what it does on standard error.
void set_initial_weights(Weights& weights, const Config& config);

}  // namespace cairn
