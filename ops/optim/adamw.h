#pragma once

// AdamW (Loshchilov and Hutter, 2019) as PyTorch computes it, on the flat buffers of gradients.h.

#include <array>

#include "ops/optim/gradients.h"

namespace cairn {

struct AdamWOptions {
  double beta1 = 0;
  double beta2 = 0;
  float weight_decay = 0;
  Index decayed = 0;  // how many of the weights, from the first, decay; a multiple of kFlatRow
  float gradient_scale = 1;
};

// The learning rate, and what undoes the bias of each moment at a step that counts from 1.
std::array<float, 3> adamw_rates(double lr, double beta1, double beta2, int step);

// `rates` is f32[3], from adamw_rates(). It changes nothing while the fault record is set. Returns the weights.
Tensor adamw(const Scope& scope, const Tensor& weights, const Tensor& first_moment, const Tensor& second_moment,
             const Tensor& gradients, const Tensor& rates, const AdamWOptions& options);

}  // namespace cairn
