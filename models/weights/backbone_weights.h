#pragma once

#include <optional>

#include "engine/runtime/weights.h"
#include "models/backbones/backbone.h"

namespace cairn {

// Reads the config.json that timm keeps with its weights, and refuses any network but the backbone's own: some variants
// have the same tensors and compute something else. Gives the statistics of its RGB pixels of 0 to 255, or nothing if
// the file is not timm's or states none.
std::optional<PixelStatistics> read_timm_config(const fs::path& path, const Backbone& backbone);

// Fills a detector's backbone from a source of weights under timm's names, which it may download.
void load_backbone(Weights& weights, const Backbone& backbone, const std::string& source);

}  // namespace cairn
