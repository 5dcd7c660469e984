// The checks can fail: flaws are planted here for them to find.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/detection/rows.h"
#include "ops/harness/checks.h"
#include "ops/nn/pointwise.h"
#include "tests/ops/hostile.h"

namespace cairn::selftest {
namespace {

enum class Flaw { none, overrun, unwritten_row, wrong_value, wrong_gradient, changed_input, missing_fault, unsteady };

// It borrows a real op's name, because a new one would need a case.
const Op kFlawedCopy("add");

template <Flaw Planted>
void copy_case(Trial& t) {
  const Input& input = t.variable({4, 8});
  const Tensor x = input;
  NodeBuilder node(t.scope(), kFlawedCopy);
  node.input("x", x);
  const Tensor y = node.output(DType::f32, x.shape);
  node.on_bind([=](Binder& binder) {
    const Floats from = binder.floats(x);
    const Floats to = binder.floats(y);
    static int bindings = 0;
    const bool wrong = Planted == Flaw::wrong_value || (Planted == Flaw::unsteady && ++bindings % 2 == 0);
    binder.launch(Binder::items(Planted == Flaw::unwritten_row ? 3 : 4, 8),
                  ApplyEpilogue{from, {}, {.relu = wrong}, to, 8});
    if (Planted == Flaw::overrun) binder.launch(Binder::items(1, 1), ApplyEpilogue{from, {}, {}, to + 32, 1});
    if (Planted == Flaw::changed_input) binder.launch(Binder::items(1, 1), ApplyEpilogue{from, {}, {}, from + 1, 1});
  });
  if (Planted == Flaw::missing_fault) t.expect_fault(Check::finite);
  node.on_gradient([=](Backward& backward) {
    backward.add(x, Planted == Flaw::wrong_gradient ? relu(backward.scope(), backward.of(y)) : backward.of(y));
  });
  t.expect({y}, [&] { return Arrays{input}; });
}

auto mentions(const char* text) { return testing::Contains(testing::HasSubstr(text)); }

TEST(Harness, FindsWrongResultsAndStrayWrites) {
  const auto cpu = open_device({DeviceChoice::cpu, 1});
  EXPECT_THAT(check_results(copy_case<Flaw::none>, *cpu, cpu.get()), testing::IsEmpty());
  EXPECT_THAT(check_results(copy_case<Flaw::overrun>, *cpu), mentions("a guard band changed"));
  EXPECT_THAT(check_results(copy_case<Flaw::unwritten_row>, *cpu), mentions("element 24 of result 0 is nan"));
  EXPECT_THAT(check_results(copy_case<Flaw::wrong_value>, *cpu), mentions("of result 0 is 0, not -"));
  EXPECT_THAT(check_results(copy_case<Flaw::wrong_gradient>, *cpu), mentions("the gradient for x"));
  EXPECT_THAT(check_results(copy_case<Flaw::changed_input>, *cpu), mentions("an input changed"));
  EXPECT_THAT(check_results(copy_case<Flaw::unsteady>, *cpu), mentions("the bits change when tensors share memory"));
  EXPECT_THAT(check_results(copy_case<Flaw::missing_fault>, *cpu), mentions("no fault"));
}

// The table has 9 rows, and the case claims that the op checks its indices against `Limit`.
template <Index Limit>
void gather_case(Trial& t) {
  const Input& table = t.constant({9});
  const Input& rows = t.indices({4}, Limit);
  t.expect({gather_rows(t.scope(), table, rows)}, [&] { return Arrays{rows}; });
}

TEST(Harness, FindsMissingAndWrongReports) {
  const auto cpu = open_device({DeviceChoice::cpu, 1});
  EXPECT_THAT(check_hostile_inputs(gather_case<9>, *cpu), testing::IsEmpty());
  const Failures failures = check_hostile_inputs(gather_case<5>, *cpu);
  EXPECT_THAT(failures, mentions("is not reported"));
  EXPECT_THAT(failures, mentions("is reported as"));
}

TEST(Harness, RunsEveryCombinationOfChoices) {
  const auto body = [](Trial& t) {
    if (t.either("a")) t.choose("b", {7, 8});
  };
  EXPECT_THAT(Trial::run_all(body, {}),
              testing::ElementsAre("trial, a 0: the case expects nothing", "trial, a 1, b 7: the case expects nothing",
                                   "trial, a 1, b 8: the case expects nothing"));
}

}  // namespace
}  // namespace cairn::selftest
