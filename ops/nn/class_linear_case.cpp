#include "ops/harness/case.h"
#include "ops/nn/class_linear.h"

namespace cairn::selftest {

const Case kClassLinear("class_linear", [](Trial& t) {
  constexpr Index kClasses = 3;
  const Index channels = t.channels();
  const Index pixels = t.choose("pixels", {1, 6, 70});
  const Index outputs = pixels == 1 ? 4 : 1;
  const Input& x = t.variable({t.rows(pixels == 1 ? 70 : 5), pixels, channels}, t.storage());
  const Input& weight = t.variable({kClasses, outputs, channels});
  const Input& bias = t.variable({kClasses, outputs});
  const Input& labels = t.indices({x.axes[0]}, kClasses + 1);
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return class_linear(t.scope(), in, weight, bias, labels); },
      [&](const Array& in) {
        return tabulate({in.axes[0], pixels, outputs}, [&](Index at) {
          const Index label = labels.integer(at / outputs / pixels);
          const Index filter = label * outputs + at % outputs;
          return label == kClasses ? 0
                                   : (in.table().row(at / outputs) * weight.table().row(filter)).sum() + bias[filter];
        });
      });
});

}  // namespace cairn::selftest
