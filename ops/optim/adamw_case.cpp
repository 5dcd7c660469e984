#include "ops/harness/case.h"
#include "ops/optim/adamw.h"

namespace cairn::selftest {

const Case kAdamW("adamw", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  Input& mean = t.state("mean", weights.axes);
  Input& square = t.state("square", weights.axes);
  Input& gradients = t.constant(weights.axes);
  square.flat() = square.flat().abs();
  mean[5] = square[5] = gradients[5] = 0;  // as in the padding between parameters
  const auto step = static_cast<int>(t.choose("step", {1, 30}));
  Input& rates = t.constant({3});
  std::ranges::copy(adamw_rates(0.25, 0.9, 0.999, step), rates.values.begin());
  const AdamWOptions options{0.9, 0.999, 0.125F, t.choose("decayed rows", {0, 2}) * kFlatRow, 0.5F};
  t.expect({adamw(t.scope(), weights, mean, square, gradients, rates, options), mean, square}, [&] {
    const Eigen::ArrayXd first = 0.9 * mean.flat() + 0.1 * gradients.flat() / 2;
    const Eigen::ArrayXd second = 0.999 * square.flat() + 0.001 * (gradients.flat() / 2).square();
    Eigen::ArrayXd direction =
        first / (1 - std::pow(0.9, step)) / ((second / (1 - std::pow(0.999, step))).sqrt() + 1e-8);
    direction.head(options.decayed) += 0.125 * weights.flat().head(options.decayed);
    return Arrays{{weights.axes, weights.flat() - 0.25 * direction}, {weights.axes, first}, {weights.axes, second}};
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
  t.expect({updated, mean, square, clipped, norm},
           [&] { return Arrays{exactly(weights), exactly(mean), exactly(square), exactly(gradients), any_scalar()}; });
});

}  // namespace cairn::selftest
