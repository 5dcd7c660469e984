#pragma once

#include "engine/weights.h"
#include "tools/config/config.h"

namespace cairn {

// Gives a run its first weights: model.weights, or else random ones from the seed over model.backbone.weights.
// Where model.weights names other classes than the run's, those of the same name keep their rows and the rest start
// fresh, as does a head that it lacks.
// Takes a resolved config. It may download the backbone, and says what it does on standard error.
void set_first_weights(Weights& weights, const Config& config);

}  // namespace cairn
