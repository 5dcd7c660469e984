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
    double sum = 0;
    double count = 0;
    for (Index at = 0; at < labels.size(); ++at) {
      if (labels.integer(at) == kClasses) continue;
      const auto logit = [&](Index k) { return logits(at / inner / 5, at / inner % 5, k, at % inner); };
      double total = 0;
      for (Index k = 0; k < kClasses; ++k) total += std::exp(logit(k) - logit(labels.integer(at)));
      sum += std::log(total);
      ++count;
    }
    return Arrays{quotient(5 * sum, count)};
  });
});

}  // namespace cairn::selftest
