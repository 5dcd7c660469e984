#pragma once

// SGD with momentum, on the flat buffers of gradients.h.

#include "ops/optim/gradients.h"

namespace cairn {

struct SgdOptions {
  float momentum = 0;
  float weight_decay = 0;
  Index decayed = 0;  // how many of the weights, from the first, decay; a multiple of kFlatRow
  float gradient_scale = 1;
};

// velocity = momentum * velocity + gradient_scale * gradients + weight_decay * weights, then weights -= rate[0] *
// velocity. It changes nothing while the fault record is set. Returns the weights.
Tensor sgd(const Scope& scope, const Tensor& weights, const Tensor& velocity, const Tensor& gradients,
           const Tensor& rate, const SgdOptions& options);

}  // namespace cairn
