#include "ops/harness/case.h"
#include "ops/optim/adamw.h"

namespace cairn::selftest {

const Case kAdamW("adamw", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  Input& mean = t.state("mean", weights.axes);
  Input& square = t.state("square", weights.axes);
  Input& gradients = t.constant(weights.axes);
  for (double& value : square.values) value = std::abs(value);
  mean[5] = square[5] = gradients[5] = 0;  // as in the padding between parameters
  const auto step = static_cast<int>(t.choose("step", {1, 30}));
  Input& rates = t.constant({3});
  std::ranges::copy(adamw_rates(0.25, 0.9, 0.999, step), rates.values.begin());
  const AdamWOptions options{0.9, 0.999, 0.125F, t.choose("decayed rows", {0, 2}) * kFlatRow, 0.5F};
  t.expect({adamw(t.scope(), weights, mean, square, gradients, rates, options), mean, square}, [&] {
    Arrays next{weights, mean, square};
    for (Index i = 0; i < weights.size(); ++i) {
      const double gradient = gradients[i] / 2;
      next[1][i] = 0.9 * mean[i] + 0.1 * gradient;
      next[2][i] = 0.999 * square[i] + 0.001 * gradient * gradient;
      const double root = std::sqrt(next[2][i] / (1 - std::pow(0.999, step)));
      const double direction = next[1][i] / (1 - std::pow(0.9, step)) / (root + 1e-8);
      next[0][i] -= 0.25 * (direction + (i < options.decayed ? 0.125 * weights[i] : 0));
    }
    return next;
  });
});

const Case kAdamWAfterFault("clip_and_adamw_after_fault", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& mean = t.state("mean", weights.axes);
  const Input& square = t.state("square", weights.axes);
  const Input& gradients = t.state("gradients", weights.axes);
  Input& other = t.constant({kFlatRow});
  other[0] = kInfinity;
  const Tensor norm = gradient_norm(t.scope(), other);
  const Tensor clipped = clip_gradients(t.scope(), gradients, norm, 1);
  const Tensor updated = adamw(t.scope(), weights, mean, square, clipped, t.constant({3}), {0.9, 0.999});
  t.expect_fault(Check::finite);
  t.expect({updated, mean, square, clipped, norm}, [&] {
    Arrays next{weights, mean, square, gradients};
    for (Array& array : next) array.exact = true;
    next.push_back(any_scalar());
    return next;
  });
});

}  // namespace cairn::selftest
