#pragma once

#include <optional>

#include "engine/io/file.h"
#include "ops/nn/image.h"

namespace cairn {

// Reads the config.json that timm keeps with its weights, and refuses any network but a plain ResNet: some variants
// have the same tensors and compute something else. Gives the statistics of its RGB pixels of 0 to 255, or nothing if
// the file is not timm's or states none.
std::optional<PixelStatistics> read_timm_config(const fs::path& path);

}  // namespace cairn
