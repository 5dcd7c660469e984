#pragma once

#include "models/backbones/backbone.h"
#include "ops/detection/types.h"

namespace cairn {

// Feature Pyramid Network (Lin et al., 2017): maps at the strides 4 to 32 -> p2 to p6.
Pyramid fpn(const Scope& scope, const std::vector<FeatureMap>& stages, Index channels);

}  // namespace cairn
