#pragma once

#include "models/options.h"
#include "ops/detection/types.h"

namespace cairn {

// ResNet (He et al., 2016) -> res2 to res5.
Pyramid resnet(const Scope& scope, const Tensor& image, const BackboneOptions& options);

// Feature Pyramid Network (Lin et al., 2017): res2 to res5 -> p2 to p6.
Pyramid fpn(const Scope& scope, const Pyramid& stages, const FpnOptions& options);

}  // namespace cairn
