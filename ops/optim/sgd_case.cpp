#include "ops/harness/case.h"
#include "ops/optim/sgd.h"

namespace cairn::selftest {

const Case kSgd("sgd", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& velocity = t.state("velocity", weights.axes);
  const Input& gradients = t.constant(weights.axes);
  const Input& rate = t.constant({1});
  const SgdOptions options{0.75F, 0.125F, t.choose("decayed rows", {0, 2, 3}) * kFlatRow, 0.5F};
  t.expect({sgd(t.scope(), weights, velocity, gradients, rate, options), velocity}, [&] {
    Eigen::ArrayXd next = 0.75 * velocity.flat() + 0.5 * gradients.flat();
    next.head(options.decayed) += 0.125 * weights.flat().head(options.decayed);
    return Arrays{{weights.axes, weights.flat() - rate[0] * next}, {weights.axes, next}};
  });
});

const Case kSgdAfterFault("sgd_after_fault", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& velocity = t.state("velocity", weights.axes);
  Input& gradients = t.constant(weights.axes);
  gradients[100] = t.either("infinite") ? -kInfinity : kNaN;
  const Tensor norm = gradient_norm(t.scope(), gradients);
  t.expect_fault(Check::finite);
  t.expect({sgd(t.scope(), weights, velocity, gradients, t.constant({1}), {0.75F, 0.125F, kFlatRow}), velocity, norm},
           [&] { return Arrays{exactly(weights), exactly(velocity), any_scalar()}; });
});

}  // namespace cairn::selftest
