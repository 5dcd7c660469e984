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
    Arrays next{weights, velocity};
    for (Index i = 0; i < weights.size(); ++i) {
      next[1][i] = 0.75 * velocity[i] + 0.5 * gradients[i] + (i < options.decayed ? 0.125 * weights[i] : 0);
      next[0][i] -= rate[0] * next[1][i];
    }
    return next;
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
           [&] {
             Arrays next{weights, velocity, any_scalar()};
             next[0].exact = next[1].exact = true;
             return next;
           });
});

}  // namespace cairn::selftest
