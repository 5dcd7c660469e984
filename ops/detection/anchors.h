#pragma once

#include <vector>

#include "ops/detection/types.h"

namespace cairn {

// -> [1, L, 4], ordered by level, row, column, then aspect ratio (height / width). Level i's anchors have the area
// sizes[i]², and are centred on (column, row) * stride.
Tensor make_anchors(const Scope& scope, const Pyramid& pyramid, const std::vector<double>& sizes,
                    const std::vector<double>& aspect_ratios);

}  // namespace cairn
