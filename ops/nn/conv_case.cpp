#include "ops/harness/case.h"
#include "ops/harness/convolution_reference.h"
#include "ops/nn/conv.h"

namespace cairn::selftest {
namespace {

// They keep each sum near 1.
Input& some_weights(Trial& t, const Axes& axes) {
  Input& weight = t.variable(axes);
  weight.flat() *= 2 / std::sqrt(weight.tensor.row_size());
  return weight;
}

Array convolved(const Array& x, const Array& weight, const Array* bias, Index stride) {
  const Convolution sizes{.batch = x.rows(),
                          .height = x.length(1),
                          .width = x.length(2),
                          .in_channels = x.length(3),
                          .out_channels = weight.rows(),
                          .kernel_size = weight.length(1),
                          .stride = stride};
  Array y({x.axes[0], ceil_div(sizes.height, stride), ceil_div(sizes.width, stride), weight.rows()});
  y.values = reference_convolution(
      sizes, {.x = x.values, .w = weight.values, .bias = bias != nullptr ? bias->values : std::vector<double>{}});
  return y;
}

void expect_conv(Trial& t, const Input& x, Index filters, Index kernel_size, Index stride, bool biased) {
  const Input& weight = some_weights(t, {filters, kernel_size, kernel_size, x.length(3)});
  const Input* bias = biased ? &t.variable({filters}) : nullptr;
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return conv(t.scope(), in, weight, biased ? bias->tensor : Tensor{}, stride); },
      [&](const Array& in) { return convolved(in, weight, bias, stride); });
}

const Case kConv("conv", [](Trial& t) {
  const Index kernel_size = t.choose("kernel_size", {3, 1});
  const Index stride = t.choose("stride", {1, 2});
  const Index channels = t.channels();
  expect_conv(t, t.variable({2, 5, 6, channels}, t.storage()), channels == 32 ? 16 : channels + 8, kernel_size, stride,
              stride == 1);
});

const Case kConvStem("conv_stem",
                     [](Trial& t) { expect_conv(t, t.variable({1, 9, 12, 3}, t.storage()), 16, 7, 2, true); });

const Case kConvOfRois("conv_of_rois", [](Trial& t) {
  expect_conv(t, t.variable({t.rows(5), 4, 4, 16}, t.storage()), 16, 3, 1, true);
});

// A library's own ReLU may turn NaN into 0.
const Case kConvOfNaN("conv_of_nan", [](Trial& t) {
  const Index kernel_size = t.choose("kernel_size", {3, 1});
  const Index channels = t.channels();
  const Input& x = t.constant({1, 5, 6, channels}, t.storage());
  Input& weight = some_weights(t, {channels, kernel_size, kernel_size, channels});
  weight.differentiated = false;
  const Input& bias = t.constant({channels});
  weight(2, kernel_size / 2, kernel_size / 2, 1) = kNaN;
  const bool residual = t.either("residual");
  const Tensor y = conv(t.scope(), x, weight, bias);
  t.expect({relu(t.scope(), residual ? add(t.scope(), y, x) : y)}, [&] {
    Array sum = convolved(x, weight, &bias, 1);
    if (residual) sum.flat() += x.flat();
    return Arrays{rectified(sum)};
  });
});

const Case kLinear("linear", [](Trial& t) {
  const Index channels = t.channels();
  const Index outputs = channels == 5 ? 16 : 7;
  const bool pixels = t.either("pixels");
  const Input& x = t.variable(pixels ? Axes{t.rows(4), 2, 3, channels} : Axes{t.rows(9), channels}, t.storage());
  const Input& weight = some_weights(t, {outputs, channels});
  const Input& bias = t.variable({outputs});
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return linear(t.scope(), in, weight, bias); },
      [&](const Array& in) {
        Axes axes = in.axes;
        axes.back() = outputs;
        const Table product = in.table().matrix().lazyProduct(weight.table().matrix().transpose());
        return Array(axes, product.rowwise() + bias.flat().transpose());
      });
});

// As in the mask head: ops make the rows that each convolution reads, forward and backward.
const Case kConvChain("conv_chain", [](Trial& t) {
  const Input& x = t.variable({t.rows(5), 3, 3, 8});
  const Input& weight = some_weights(t, {8, 3, 3, 8});
  const Input& bias = t.variable({8});
  Tensor y = x;
  for (int layer = 0; layer < 3; ++layer) y = relu(t.scope(), conv(t.scope(), y, weight, bias));
  t.expect({y}, [&] {
    Array result = x;
    for (int layer = 0; layer < 3; ++layer) result = rectified(convolved(result, weight, &bias, 1));
    return Arrays{result};
  });
});

}  // namespace
}  // namespace cairn::selftest
