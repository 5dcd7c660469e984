#pragma once

#include <algorithm>
#include <cmath>

#include "ops/harness/trial.h"
#include "ops/nn/pointwise.h"

namespace cairn::selftest {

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
