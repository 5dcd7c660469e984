#include <algorithm>
#include <cmath>

#include "ops/harness/arrays.h"
#include "ops/optim/adamw.h"
#include "ops/optim/sgd.h"

namespace cairn::selftest {
namespace {

const Case kAccumulate("accumulate", [](Trial& t) {
  Input& sum = t.state("sum", {3 * kFlatRow});
  const Input& gradients = t.constant(sum.axes);
  Input& first = t.indices({1}, 2);
  first[0] = t.either("first") ? 1 : 0;
  if (first[0] == 1) sum.values.assign(sum.size(), kNaN);  // as a bad step may leave it
  t.expect({accumulate(t.scope(), sum, gradients, first, 0.25F)}, [&] {
    Array y(sum.axes);
    for (Index i = 0; i < y.size(); ++i) y[i] = (first[0] == 1 ? 0 : sum[i]) + gradients[i] / 4;
    return Arrays{y};
  });
});

const Case kGradientNorm("gradient_norm", [](Trial& t) {
  const Input& gradients = t.constant({t.choose("rows", {1, 1031}) * kFlatRow});
  t.expect({gradient_norm(t.scope(), gradients)}, [&] {
    double squares = 0;
    for (const double value : gradients.values) squares += value * value;
    return Arrays{quotient(std::sqrt(squares), 1)};
  });
});

const Case kVeto("veto", [](Trial& t) {
  const Input& gradients = t.state("gradients", {3 * kFlatRow});
  const bool faulty = t.either("faulty");
  Input& other = t.constant({kFlatRow});
  if (faulty) {
    other[0] = kNaN;
    t.expect_fault(Check::finite);
  }
  const Tensor norm = gradient_norm(t.scope(), other);
  t.expect({veto(t.scope(), gradients), norm}, [&] {
    Arrays next{gradients, any_scalar()};
    next[0].exact = true;
    if (faulty) next[0][0] = kNaN;
    return next;
  });
});

const Case kSgd("sgd", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& velocity = t.state("velocity", weights.axes);
  const Input& gradients = t.constant(weights.axes);
  const Input& rate = t.constant({1});
  const SgdOptions options{0.75F, 0.125F, t.choose("decayed rows", {0, 2, 3}) * kFlatRow, 0.5F};
  t.expect({sgd(t.scope(), weights, velocity, gradients, rate, options), velocity}, [&] {
    Arrays next{weights, velocity};
    for (Index i = 0; i < weights.size(); ++i) {
      next[1][i] = 0.75 * velocity[i] + 0.5 * gradients[i] + (i < options.decayed ? 0.125 * weights[i] : 0);
      next[0][i] -= rate[0] * next[1][i];
    }
    return next;
  });
});

const Case kClipGradients("clip_gradients", [](Trial& t) {
  const Input& gradients = t.state("gradients", {3 * kFlatRow});
  Input& norm = t.constant({1});
  norm[0] = static_cast<double>(t.choose("norm", {0, 2, 7}));
  t.expect({clip_gradients(t.scope(), gradients, norm, 2)}, [&] {
    Arrays next{gradients};
    next[0].exact = norm[0] <= 2;
    for (double& value : next[0].values) value *= 2 / std::max(norm[0], 2.0);
    return next;
  });
});

const Case kAdamW("adamw", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  Input& mean = t.state("mean", weights.axes);
  Input& square = t.state("square", weights.axes);
  Input& gradients = t.constant(weights.axes);
  for (double& value : square.values) value = std::abs(value);
  mean[5] = square[5] = gradients[5] = 0;  // as in the padding between parameters
  const auto step = static_cast<int>(t.choose("step", {1, 30}));
  Input& rates = t.constant({3});
  std::ranges::copy(adamw_rates(0.25, 0.9, 0.999, step), rates.values.begin());
  const AdamWOptions options{0.9, 0.999, 0.125F, t.choose("decayed rows", {0, 2}) * kFlatRow, 0.5F};
  t.expect({adamw(t.scope(), weights, mean, square, gradients, rates, options), mean, square}, [&] {
    Arrays next{weights, mean, square};
    for (Index i = 0; i < weights.size(); ++i) {
      const double gradient = gradients[i] / 2;
      next[1][i] = 0.9 * mean[i] + 0.1 * gradient;
      next[2][i] = 0.999 * square[i] + 0.001 * gradient * gradient;
      const double root = std::sqrt(next[2][i] / (1 - std::pow(0.999, step)));
      const double direction = next[1][i] / (1 - std::pow(0.9, step)) / (root + 1e-8);
      next[0][i] -= 0.25 * (direction + (i < options.decayed ? 0.125 * weights[i] : 0));
    }
    return next;
  });
});

const Case kAdamWAfterFault("clip_and_adamw_after_fault", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& mean = t.state("mean", weights.axes);
  const Input& square = t.state("square", weights.axes);
  const Input& gradients = t.state("gradients", weights.axes);
  Input& other = t.constant({kFlatRow});
  other[0] = kInfinity;
  const Tensor norm = gradient_norm(t.scope(), other);
  const Tensor clipped = clip_gradients(t.scope(), gradients, norm, 1);
  const Tensor updated = adamw(t.scope(), weights, mean, square, clipped, t.constant({3}), {0.9, 0.999});
  t.expect_fault(Check::finite);
  t.expect({updated, mean, square, clipped, norm}, [&] {
    Arrays next{weights, mean, square, gradients};
    for (Array& array : next) array.exact = true;
    next.push_back(any_scalar());
    return next;
  });
});

const Case kSgdAfterFault("sgd_after_fault", [](Trial& t) {
  const Input& weights = t.state("weights", {3 * kFlatRow});
  const Input& velocity = t.state("velocity", weights.axes);
  Input& gradients = t.constant(weights.axes);
  gradients[100] = t.either("infinite") ? -kInfinity : kNaN;
  const Tensor norm = gradient_norm(t.scope(), gradients);
  t.expect_fault(Check::finite);
  t.expect({sgd(t.scope(), weights, velocity, gradients, t.constant({1}), {0.75F, 0.125F, kFlatRow}), velocity, norm},
           [&] {
             Arrays next{weights, velocity, any_scalar()};
             next[0].exact = next[1].exact = true;
             return next;
           });
});

}  // namespace
}  // namespace cairn::selftest
