#include "ops/harness/case.h"
#include "ops/loss/losses.h"

namespace cairn::selftest {
namespace {

std::optional<float> some_divisor(Trial& t) { return t.either("divisor") ? std::optional(12.F) : std::nullopt; }

const Case kSoftmaxLoss("softmax_loss", [](Trial& t) {
  const Index classes = t.choose("classes", {2, 21});
  const Input& logits = t.variable({t.rows(70), classes}, DType::f32, logit_scale(t));
  const Input& labels = t.indices({logits.axes[0]}, classes);
  t.expect({softmax_loss(t.scope(), logits, labels)}, [&] {
    double sum = logits.table().exp().rowwise().sum().log().sum();
    for (Index r = 0; r < logits.rows(); ++r) sum -= logits(r, labels[r]);
    return Arrays{quotient(sum, logits.rows())};
  });
});

const Case kSigmoidLoss("sigmoid_loss", [](Trial& t) {
  const Input& logits =
      t.variable(t.either("masks") ? Axes{t.rows(5), 6, 6} : Axes{t.rows(70), 1}, DType::f32, logit_scale(t));
  const Input& targets = t.indices(logits.axes, 2);
  const std::optional<float> divisor = some_divisor(t);
  t.expect({sigmoid_loss(t.scope(), logits, targets, divisor)}, [&] {
    const double sum = ((1 - 2 * targets.flat()) * logits.flat()).exp().log1p().sum();
    return Arrays{quotient(sum, divisor.value_or(logits.size()))};
  });
});

const Case kL1Loss("l1_loss", [](Trial& t) {
  const Input& prediction = t.variable({t.rows(70), 4});
  Input& target = t.constant(prediction.axes);
  const Index per_flag = t.choose("elements of a flag", {4, 1});
  const Input& flags = t.indices(per_flag == 1 ? prediction.axes : Axes{prediction.axes[0]}, 2);
  // On the kink itself the gradient is 0, as a central difference is. Elements that do not count are not used.
  for (Index i = 0; i < target.size(); ++i)
    target[i] = flags[i / per_flag] == 0 ? kNaN : i % 7 == 0 ? prediction[i] : target[i];
  const std::optional<float> divisor = some_divisor(t);
  const float beta = t.either("smooth") ? 0.5F : 0;
  t.expect({l1_loss(t.scope(), prediction, target, flags, divisor, beta)}, [&] {
    const Table error = target.flat().isNaN().select(0, prediction.flat() - target.flat()).abs();
    const double sum = (error < beta).select(error.square() / (2 * beta), error - beta / 2).sum();
    return Arrays{quotient(sum, divisor.value_or(prediction.rows()))};
  });
});

const Case kNonFiniteLoss("non_finite_loss", [](Trial& t) {
  Input& x = t.constant({t.counted(5, 4), 3});
  x(2, 1) = t.either("infinite") ? kInfinity : kNaN;
  Input& ones = t.integers({x.axes[0]}, 1);
  ones.values.assign(4, 1);
  const Index kind = t.choose("loss", {0, 1, 2});
  const Tensor loss = kind == 0   ? softmax_loss(t.scope(), x, ones)
                      : kind == 1 ? sigmoid_loss(t.scope(), x, t.integers(x.axes, 1))
                                  : l1_loss(t.scope(), x, t.constant(x.axes), ones);
  t.expect_fault(Check::finite);
  t.expect({loss}, [] { return Arrays{any_scalar()}; });
});

}  // namespace
}  // namespace cairn::selftest
