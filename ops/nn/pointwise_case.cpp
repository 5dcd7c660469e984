#include <array>
#include <cmath>

#include "ops/harness/arrays.h"
#include "ops/harness/neighbours.h"
#include "ops/nn/fold_norm.h"
#include "ops/nn/image.h"
#include "ops/nn/join.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/softmax.h"
#include "ops/nn/sum.h"

namespace cairn::selftest {
namespace {

const Case kAdd("add", [](Trial& t) {
  const Axes axes{t.rows(5), 3, t.channels()};
  const Input& x = t.variable(axes, t.storage());
  const Input& addend = t.variable(axes, x.tensor.dtype);
  expect_amid_neighbours(
      t, x, [&](const Tensor& in) { return add(t.scope(), in, addend); },
      [&](Array y) {
        for (Index i = 0; i < y.size(); ++i) y[i] += addend[i];
        return y;
      });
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
  std::vector<const Input*> inputs;
  std::vector<Tensor> outputs;
  for (Index i = 0; i < 40; ++i) {
    inputs.push_back(&t.variable(i % 2 == 0 ? Axes{8 * (i + 1)} : Axes{i, i % 10 == 1 ? 5 : 16}));
    outputs.push_back(cast(t.scope(), *inputs.back(), DType::bf16));
  }
  t.expect(outputs, [&] {
    Arrays same;
    for (const Input* input : inputs) same.push_back(*input);
    return same;
  });
});

const Case kJoinRows("join_rows", [](Trial& t) {
  const Input& a = t.constant({2, 5});
  const Input& b = t.constant({3, 5});
  t.expect({join_rows(t.scope(), a, b, 8, t.storage())}, [&] {
    Array y({8, 5});
    std::ranges::copy(b.values, std::ranges::copy(a.values, y.values.begin()).out);
    return Arrays{y};
  });
});

const Case kCastRounding("cast_rounding", [](Trial& t) {
  Input& x = t.constant({8, t.channels()});
  x[0] = 1 + 0x1p-8;  // ties, with the even neighbour below and above
  x[1] = 1 + 0x3p-8;
  x[2] = kNaN;
  x[3] = -kInfinity;
  t.expect({cast(t.scope(), x, DType::bf16)}, [&] {
    Array y = x;
    y.exact = true;
    for (double& value : y.values) {
      int exponent = 0;
      const double eight_bits = std::nearbyint(std::frexp(value, &exponent) * 256);
      value = std::ldexp(eight_bits / 256, exponent);
    }
    return Arrays{y};
  });
});

void expect_sum(Trial& t, const Input& x) {
  t.expect({sum_rows(t.scope(), x)}, [&] {
    Array sums({x.axes.back()});
    for (Index i = 0; i < x.size(); ++i) sums[i % sums.size()] += x[i];
    return Arrays{sums};
  });
}

const Case kSumRows("sum_rows", [](Trial& t) {
  const Index channels = t.channels();
  expect_sum(t,
             t.constant(t.either("maps") ? Axes{t.rows(3), 5, 13, channels} : Axes{t.rows(7), channels}, t.storage()));
});

// As many pixels as a real batch's finest level has.
const Case kSumManyRows("sum_many_rows", [](Trial& t) { expect_sum(t, t.constant({3, 300, 301, 1})); });

const Case kRepeatRows("repeat_rows", [](Trial& t) {
  const Input& x = t.variable({t.channels()});
  t.expect({repeat_rows(t.scope(), x, 4)}, [&] {
    Array y({4, x.size()});
    for (Index i = 0; i < y.size(); ++i) y[i] = x[i % x.size()];
    return Arrays{y};
  });
});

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
    const auto scale = [&](Index k) { return gain[k] / std::sqrt(variance[k] + 1e-5); };
    Arrays y{weight, shift};
    for (Index i = 0; i < weight.size(); ++i) y[0][i] *= scale(i / weight.tensor.row_size());
    for (Index k = 0; k < filters; ++k) y[1][k] -= mean[k] * scale(k);
    return y;
  });
});

const Case kNormalizeImage("normalize_image", [](Trial& t) {
  Input& pixels = t.zeros({2, 7, t.choose("width", {11, 24, 32}), 3}, DType::u8);
  for (double& value : pixels.values) value = static_cast<double>(t.below(256));
  Input& sizes = t.zeros({2, 2});
  sizes.values = {11, 4, 6, 7};
  const PixelStatistics statistics{{124, 116, 104}, {58, 50, 65}};
  t.expect({normalize_image(t.scope(), pixels, sizes, statistics, t.storage())}, [&] {
    Array y(pixels.axes);
    for (Index n = 0; n < 2; ++n) {
      for (Index h = 0; h < sizes.integer(2 * n + 1); ++h) {
        for (Index w = 0; w < sizes.integer(2 * n); ++w) {
          for (Index c = 0; c < 3; ++c) y(n, h, w, c) = (pixels(n, h, w, c) - statistics.mean[c]) / statistics.std[c];
        }
      }
    }
    return Arrays{y};
  });
});

}  // namespace
}  // namespace cairn::selftest
