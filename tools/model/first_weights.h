#pragma once

#include "engine/weights.h"
#include "tools/config/config.h"

namespace cairn {

// Gives a run its first weights: model.weights, or else random ones from the seed over model.backbone.weights.
// Takes a resolved config. It may download the backbone, and says what it does on standard error.
void set_first_weights(Weights& weights, const Config& config);

}  // namespace cairn
