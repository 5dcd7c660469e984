#include "ops/harness/case.h"
#include "ops/loss/partial_softmax.h"

namespace cairn::selftest {

const Case kPartialSoftmaxLoss("partial_softmax_loss", [](Trial& t) {
  constexpr Index kClasses = 4;
  const Index inner = t.choose("inner", {1, 3});
  const Input& logits = t.variable({t.rows(6), 5, kClasses, inner}, DType::f32, logit_scale(t));
  Input& labels = t.indices({logits.axes[0], 5 * inner}, kClasses + 1);
  if (t.either("none labelled")) std::ranges::fill(labels.values, kClasses);
  t.expect({partial_softmax_loss(t.scope(), logits, labels, 5)}, [&] {
    const Array terms = tabulate(labels.axes, [&](Index at) {
      if (labels.integer(at) == kClasses) return 0.0;
      const auto own = logits.table().col(at % inner).segment<kClasses>(at / inner * kClasses);
      return std::log((own - own[labels.integer(at)]).exp().sum());
    });
    return Arrays{quotient(5 * terms.flat().sum(), (labels.flat() != kClasses).count())};
  });
});

}  // namespace cairn::selftest
