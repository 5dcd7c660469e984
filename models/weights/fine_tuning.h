#pragma once

#include "engine/runtime/weights.h"
#include "tools/config/config.h"

namespace cairn {

// Loads model.weights over weights that have their random values. Where that model names other classes or keypoints,
// those of the same name keep their rows and the rest start fresh, as does a head that it lacks. Says so on standard
// error.
void load_detector(Weights& weights, const Config& config);

}  // namespace cairn
