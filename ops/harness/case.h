#pragma once

// All that a *_case.cpp needs besides its op. trial.h shows a case.

#include <algorithm>
#include <cmath>

#include "ops/harness/trial.h"
#include "ops/nn/pointwise.h"

namespace cairn::selftest {

inline Array quotient(double sum, double divisor) { return {{1}, Table{{divisor == 0 ? 0 : sum / divisor}}}; }

// What a node gives along with a fault is not defined.
inline Array any_scalar() {
  Array scalar({1});
  scalar.excluded[0] = true;
  return scalar;
}

inline Array exactly(Array array) {
  array.exact = true;
  return array;
}

// Past 88, a plain exp() overflows an f32.
inline double logit_scale(Trial& t) { return t.either("large") ? 200 : 3; }

// Sets each element to rule(i).
inline Array tabulate(const Axes& axes, const std::function<double(Index)>& rule) {
  Array y(axes);
  for (Index i = 0; i < y.size(); ++i) y[i] = rule(i);
  return y;
}

// Sets each element of a map to rule(n, h, w, c).
inline Array tabulate_map(const Axes& axes, const std::function<double(Index, Index, Index, Index)>& rule) {
  const Index H = axes[1].length;
  const Index W = axes[2].length;
  const Index C = axes[3].length;
  return tabulate(axes, [&](Index i) { return rule(i / C / W / H, i / C / W % H, i / C % W, i % C); });
}

inline Array counted_list(Index capacity, const std::vector<Index>& values) {
  return tabulate({Axis(capacity, std::ssize(values))}, [&](Index i) { return values[i]; });
}

// The places of the elements that have this value.
inline std::vector<Index> places_of(const Table& elements, double value) {
  const auto has_it = [&](Index i) { return elements(i) == value; };
  return std::views::iota(Index{0}, elements.size()) | std::views::filter(has_it) | std::ranges::to<std::vector>();
}

// Each pixel's weight in a linear interpolation along an axis, with centres at whole numbers and the border repeated.
inline Eigen::VectorXd tent(double at, Index pixels) {
  const auto last = static_cast<double>(pixels - 1);
  return (1 - (Eigen::ArrayXd::LinSpaced(pixels, 0, last) - std::clamp(at, 0.0, last)).abs()).max(0);
}

inline Array rectified(const Array& x) { return {x.axes, (x.flat() < 0).select(0, x.flat())}; }

// Expects op(x) to be reference(x): first alone, then amid the adds and ReLUs that fusion moves into the op and into
// its gradient.
inline void expect_amid_neighbours(Trial& t, const Input& x, const std::function<Tensor(const Tensor&)>& op,
                                   const std::function<Array(const Array&)>& reference) {
  if (!t.either("neighbours")) return t.expect({op(x)}, [&] { return Arrays{reference(x)}; });

  constexpr double kKinkBand = 0.05;  // rounding to bf16 does not carry a larger sum across zero
  const Tensor before = relu(t.scope() / "before", x);
  const Tensor y = op(before);
  const Input& addend = t.variable(reference(x).axes, y.dtype);
  t.expect({relu(t.scope() / "after", add(t.scope() / "after", y, addend)), before}, [&] {
    Array sum = reference(rectified(x));
    sum.flat() += addend.flat();
    Array after = rectified(sum);
    for (Index i = 0; i < sum.size(); ++i) after.excluded[i] = std::abs(sum[i]) < kKinkBand;
    return Arrays{after, rectified(x)};
  });
}

}  // namespace cairn::selftest
