#pragma once

#include <cstdint>

#include "engine/io/file.h"

namespace cairn {

// Generates a small COCO data set of circles, squares and triangles: train.json, val.json and images/. It replaces
// only files that it generated.
void write_sample_data(const fs::path& folder, std::uint32_t seed);

}  // namespace cairn
