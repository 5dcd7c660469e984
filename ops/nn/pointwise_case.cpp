#include "ops/harness/case.h"
#include "ops/nn/pointwise.h"

namespace cairn::selftest {

const Case kAdd("add", [](Trial& t) {
  const Axes axes{t.rows(5), 3, t.channels()};
  const Input& x = t.variable(axes, t.storage());
  const Input& addend = t.variable(axes, x.tensor.dtype);
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return add(t.scope(), in, addend); },
      [&](const Array& in) { return Array(axes, in.flat() + addend.flat()); });
});

const Case kRelu("relu", [](Trial& t) {
  const Input& x = t.variable(t.either("flat") ? Axes{t.rows(37)} : Axes{t.rows(5), t.channels()}, t.storage());
  t.expect({relu(t.scope(), x)}, [&] { return Arrays{rectified(x)}; });
});

const Case kReluOfNonFinite("relu_of_non_finite", [](Trial& t) {
  Input& x = t.constant({2, t.channels()}, t.storage());
  x[1] = kNaN;
  x[2] = kInfinity;
  x[3] = -kInfinity;
  t.expect({relu(t.scope(), x)}, [&] { return Arrays{rectified(x)}; });
});

const Case kCast("cast", [](Trial& t) {
  const DType from = t.storage();
  const Input& x = t.variable({t.rows(5), t.channels()}, from);
  t.expect({cast(t.scope(), x, from == DType::f32 ? DType::bf16 : DType::f32)}, [&] { return Arrays{x}; });
});

// They become one node, and are more than one launch holds.
const Case kManyCasts("many_casts", [](Trial& t) {
  std::vector<std::reference_wrapper<const Array>> inputs;
  std::vector<Tensor> outputs;
  for (Index i = 0; i < 40; ++i) {
    const Input& x = t.variable(i % 2 == 0 ? Axes{8 * (i + 1)} : Axes{i, i % 10 == 1 ? 5 : 16});
    inputs.emplace_back(x);
    outputs.push_back(cast(t.scope(), x, DType::bf16));
  }
  t.expect(outputs, [&] { return Arrays(inputs.begin(), inputs.end()); });
});

const Case kCastRounding("cast_rounding", [](Trial& t) {
  Input& x = t.constant({8, t.channels()});
  x[0] = 1 + 0x1p-8;  // ties, with the even neighbour below and above
  x[1] = 1 + 0x3p-8;
  x[2] = kNaN;
  x[3] = -kInfinity;
  t.expect({cast(t.scope(), x, DType::bf16)}, [&] {
    Array y = exactly(x);
    for (double& value : y.values) {
      int exponent = 0;
      const double eight_bits = std::nearbyint(std::frexp(value, &exponent) * 256);
      value = std::ldexp(eight_bits / 256, exponent);
    }
    return Arrays{y};
  });
});

}  // namespace cairn::selftest
