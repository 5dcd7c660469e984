#include "ops/harness/case.h"
#include "ops/nn/fold_norm.h"

namespace cairn::selftest {

const Case kFoldNorm("fold_norm", [](Trial& t) {
  const Index filters = t.choose("filters", {6, 16});
  const Input& weight = t.variable({filters, 3, 3, t.channels()});
  const Input& gain = t.constant({filters});
  const Input& shift = t.constant({filters});
  const Input& mean = t.constant({filters});
  Input& variance = t.zeros({filters});
  const double spread = t.either("near epsilon") ? 1e-4 : 1;
  for (double& value : variance.values) value = t.uniform(0, spread);
  const FoldedWeights folded = fold_norm(t.scope(), weight, {gain, shift, mean, variance}, t.storage());
  t.expect({folded.weight, folded.bias}, [&] {
    const Eigen::ArrayXd scale = gain.flat() / (variance.flat() + 1e-5).sqrt();
    return Arrays{{weight.axes, weight.table(weight.size() / filters).colwise() * scale},
                  {shift.axes, shift.flat() - mean.flat() * scale}};
  });
});

}  // namespace cairn::selftest
