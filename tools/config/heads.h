#pragma once

// What a model's heads ask of the data.

#include "data/loader/loader.h"
#include "data/score/score.h"
#include "tools/config/config.h"

namespace cairn {

// Completes model.keypoints from the training data, and refuses data or augmentation that a head cannot train on.
void resolve_heads(Config& config, const Dataset& train);

// Adds the annotations of the model's heads to what a loader loads.
LoaderOptions with_heads(LoaderOptions options, const Config& config);

ScoreOptions score_options(const Config& config);

}  // namespace cairn
