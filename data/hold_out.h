#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"

namespace cairn {

// For each image, whether to keep it from training: about a fifth of them, but never over half of a class's objects.
std::vector<bool> hold_out(const Dataset& dataset, std::uint32_t seed);

}  // namespace cairn
