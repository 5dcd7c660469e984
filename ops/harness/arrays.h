#pragma once

#include <functional>

#include "ops/harness/trial.h"

namespace cairn::selftest {

inline Array quotient(double sum, double divisor) {
  Array loss({1});
  loss[0] = divisor == 0 ? 0 : sum / divisor;
  return loss;
}

// What a node gives along with a fault is not defined.
inline Array any_scalar() {
  Array scalar({1});
  scalar.excluded[0] = true;
  return scalar;
}

// Past 88, a plain exp() overflows an f32.
inline double logit_scale(Trial& t) { return t.either("large") ? 200 : 3; }

// Sets each element of a map to rule(n, h, w, c).
inline Array tabulate_map(const Axes& axes, const std::function<double(Index, Index, Index, Index)>& rule) {
  Array y(axes);
  Index at = 0;
  for (Index n = 0; n < y.rows(); ++n) {
    for (Index h = 0; h < y.length(1); ++h) {
      for (Index w = 0; w < y.length(2); ++w) {
        for (Index c = 0; c < y.length(3); ++c) y[at++] = rule(n, h, w, c);
      }
    }
  }
  return y;
}

}  // namespace cairn::selftest
