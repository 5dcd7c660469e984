#include "ops/harness/case.h"
#include "ops/nn/softmax.h"

namespace cairn::selftest {

const Case kSoftmax("softmax", [](Trial& t) {
  const Index classes = t.choose("classes", {2, 81});
  const Input& logits = t.constant({t.rows(6), classes}, DType::f32, logit_scale(t));
  t.expect({softmax(t.scope(), logits, 0.25F)}, [&] {
    Array y(logits.axes);
    for (Index r = 0; r < y.rows(); ++r) {
      double total = 0;
      for (Index k = 0; k < classes; ++k) total += std::exp(logits(r, k));
      for (Index k = 0; k < classes; ++k) y(r, k) = 0.25 * std::exp(logits(r, k)) / total;
    }
    return Arrays{y};
  });
});

}  // namespace cairn::selftest
