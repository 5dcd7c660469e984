#include "ops/harness/case.h"
#include "ops/optim/gradients.h"

namespace cairn::selftest {

const Case kAccumulate("accumulate", [](Trial& t) {
  Input& sum = t.state("sum", {3 * kFlatRow});
  const Input& gradients = t.constant(sum.axes);
  Input& first = t.indices({1}, 2);
  first[0] = t.either("first") ? 1 : 0;
  if (first[0] == 1) sum.values.assign(sum.size(), kNaN);  // as a bad step may leave it
  t.expect({accumulate(t.scope(), sum, gradients, first, 0.25F)}, [&] {
    return Arrays{tabulate(sum.axes, [&](Index i) { return (first[0] == 1 ? 0 : sum[i]) + gradients[i] / 4; })};
  });
});

const Case kGradientNorm("gradient_norm", [](Trial& t) {
  const Input& gradients = t.constant({t.choose("rows", {1, 1031}) * kFlatRow});
  t.expect({gradient_norm(t.scope(), gradients)},
           [&] { return Arrays{quotient(gradients.flat().matrix().norm(), 1)}; });
});

const Case kVeto("veto", [](Trial& t) {
  const Input& gradients = t.state("gradients", {3 * kFlatRow});
  const bool faulty = t.either("faulty");
  Input& other = t.constant({kFlatRow});
  if (faulty) {
    other[0] = kNaN;
    t.expect_fault(Check::finite);
  }
  const Tensor norm = gradient_norm(t.scope(), other);
  t.expect({veto(t.scope(), gradients), norm}, [&] {
    Arrays next{exactly(gradients), any_scalar()};
    if (faulty) next[0][0] = kNaN;
    return next;
  });
});

const Case kClipGradients("clip_gradients", [](Trial& t) {
  const Input& gradients = t.state("gradients", {3 * kFlatRow});
  Input& norm = t.constant({1});
  norm[0] = static_cast<double>(t.choose("norm", {0, 2, 7}));
  t.expect({clip_gradients(t.scope(), gradients, norm, 2)}, [&] {
    return Arrays{norm[0] <= 2 ? exactly(gradients) : Array(gradients.axes, gradients.flat() * (2 / norm[0]))};
  });
});

}  // namespace cairn::selftest
