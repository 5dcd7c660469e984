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
  const Input& rows = t.indices({prediction.axes[0]}, 2);
  // On the kink itself the gradient is 0, as a central difference is. Rows that do not count are not used.
  for (Index i = 0; i < target.size(); ++i)
    target[i] = rows[i / 4] == 0 ? kNaN : i % 7 == 0 ? prediction[i] : target[i];
  const std::optional<float> divisor = some_divisor(t);
  t.expect({l1_loss(t.scope(), prediction, target, rows, divisor)}, [&] {
    double sum = 0;
    for (Index i = 0; i < target.size(); ++i) sum += rows[i / 4] == 1 ? std::abs(prediction[i] - target[i]) : 0;
    return Arrays{quotient(sum, divisor.value_or(rows.size()))};
  });
});

const Case kSmoothL1Loss("smooth_l1_loss", [](Trial& t) {
  const Input& prediction = t.variable({t.rows(20), 4});
  const Input& target = t.constant(prediction.axes);
  const Input& flags = t.indices(prediction.axes, 2);
  t.expect({l1_loss(t.scope(), prediction, target, flags, 10, 0.5F)}, [&] {
    const Table error = flags.table() * (prediction.table() - target.table()).abs();
    return Arrays{quotient((error < 0.5).select(error.square(), error - 0.25).sum(), 10)};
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
