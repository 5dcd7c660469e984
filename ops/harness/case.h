#pragma once

// All that a *_case.cpp needs besides its op. trial.h shows a case.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/harness/trial.h"
#include "ops/nn/pointwise.h"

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

inline Array counted_list(Index capacity, const std::vector<Index>& values) {
  Array list({Axis(capacity, std::ssize(values))});
  list.values.assign(values.begin(), values.end());
  return list;
}

inline double dot(const double& first, const double& second, Index length) {
  return std::inner_product(&first, &first + length, &second, 0.0);
}

inline Array rectified(Array x) {
  for (double& value : x.values) value = std::max(value, 0.0);
  return x;
}

// Expects op(x) to be reference(x): first alone, then amid the adds and ReLUs that fusion moves into the op and into
// its gradient.
inline void expect_amid_neighbours(Trial& t, const Input& x, const std::function<Tensor(const Tensor&)>& op,
                                   const std::function<Array(const Array&)>& reference) {
  if (!t.either("neighbours")) return t.expect({op(x)}, [&] { return Arrays{reference(x)}; });

  constexpr double kKinkBand = 0.05;  // rounding to bf16 does not carry a larger sum across zero
  const Tensor before = relu(t.scope() / "before", x);
  const Tensor y = op(before);
  const Input& addend = t.variable(reference(x).axes, y.dtype);
  t.expect({relu(t.scope() / "after", add(t.scope() / "after", y, addend)), before}, [&] {
    Array sum = reference(rectified(x));
    for (Index i = 0; i < sum.size(); ++i) {
      sum[i] += addend[i];
      sum.excluded[i] = std::abs(sum[i]) < kKinkBand;
    }
    return Arrays{rectified(sum), rectified(x)};
  });
}

}  // namespace cairn::selftest
