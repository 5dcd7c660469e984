#include "ops/harness/case.h"
#include "ops/nn/softmax.h"

namespace cairn::selftest {

const Case kSoftmax("softmax", [](Trial& t) {
  const Index classes = t.choose("classes", {2, 81});
  const Input& logits = t.constant({t.rows(6), classes}, DType::f32, logit_scale(t));
  t.expect({softmax(t.scope(), logits, 0.25F)}, [&] {
    const Table powers = logits.table().exp();
    return Arrays{{logits.axes, 0.25 * (powers.colwise() / powers.rowwise().sum())}};
  });
});

}  // namespace cairn::selftest
