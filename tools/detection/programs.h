#pragma once

#include <cstdint>

#include "data/loader/batch.h"
#include "engine/runtime/program_cache.h"
#include "tools/config/config.h"

namespace cairn {

// A detector's blueprints take the padded size of the images as this.
inline Shape shape_of(Size padded) { return {padded.height, padded.width}; }
inline Shape shape_of(const Batch& batch) { return {batch.height, batch.width}; }

// Each takes a resolved config. Training is on one micro-batch, and the others on one image.
Blueprint plan_training(const Config& config, const BatchLimits& limits);
Blueprint plan_losses(const Config& config, const BatchLimits& limits);
Blueprint plan_inference(const Config& config);

// Of one of a head's outputs in the graph of plan_inference().
std::string output_name(const Head& head, int index);

// Writes the inputs of a program of plan_training() or plan_losses().
void write_batch(Program& program, const Config& config, const Batch& batch, std::uint32_t seed, int step);

}  // namespace cairn
