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
        Array y({in.axes[0], pixels, outputs});
        for (Index r = 0; r < y.rows(); ++r) {
          const Index label = labels.integer(r);
          for (Index p = 0; p < pixels && label != kClasses; ++p) {
            for (Index k = 0; k < outputs; ++k) y(r, p, k) = dot(in(r, p), weight(label, k), channels) + bias(label, k);
          }
        }
        return y;
      });
});

}  // namespace cairn::selftest
