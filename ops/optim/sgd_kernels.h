#pragma once

// A work item is a row of kFlatRow elements.

#include "engine/runtime/kernel.h"

namespace cairn {

struct Sgd {
  Index row_size;
  Index decayed_rows;
  float momentum;
  float weight_decay;
  float gradient_scale;
  const FaultRecord* fault;
  const float* rate;
  const float* gradients;
  float* velocity;
  float* weights;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    if (fault->raised != 0) return;
    const float decay = row < decayed_rows ? weight_decay : 0;
    const float step = *rate;
    for (const Index c : packs) {
      const Index at = row * row_size + c;
      const auto weight = packs.load(weights + at);
      const auto speed =
          packs.load(velocity + at) * momentum + (packs.load(gradients + at) * gradient_scale + weight * decay);
      packs.store(velocity + at, speed);
      packs.store(weights + at, weight - speed * step);
    }
  }
};
CAIRN_CUDA_KERNEL(Sgd);

}  // namespace cairn
