#include "tools/train/drift.h"

#include <functional>
#include <random>

#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;
using testing::Optional;

// Made-up iterations of about 0.1 s, with noise, spikes and images of many sizes.
struct Iteration {
  double pixels = 1;
  double foreground = 1;
  double data = 0.001;
  double extra_in_head = 0;
  double machine = 1;
};

// The first warning in 2,000 iterations, which must come within 200 of the change at iteration 300.
std::optional<std::string> first_warning(const std::function<void(int, Iteration&)>& change) {
  DriftDetector detector({{"backbone"}, {"head"}, {"mask"}});
  std::mt19937 random(3);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  for (int index = 1; index <= 2000; ++index) {
    Iteration step{between(0.7, 1.3), between(0.5, 1.5)};
    if (index >= 300) change(index - 300, step);
    const double noise = step.machine * between(0.95, 1.05) * (index % 97 == 0 || index < 3 ? 10 : 1);
    const std::vector<NodeCost> nodes{{0, noise * (0.005 + 0.065 * step.pixels), 1e9 * step.pixels},
                                      {1, noise * 0.02 + step.extra_in_head, 1e8},
                                      {2, noise * (0.002 + 0.008 * step.foreground), 1e8 * step.foreground}};
    if (auto warning = detector.add(nodes, step.data)) {
      EXPECT_THAT(index, testing::AllOf(testing::Gt(300), testing::Le(500)));
      return warning;
    }
  }
  return {};
}

TEST(Drift, NamesWhatSlowedDown) {
  EXPECT_THAT(first_warning([](int, Iteration& step) { step.extra_in_head = 0.03; }), Optional(HasSubstr("node head")));
  EXPECT_THAT(first_warning([](int, Iteration& step) { step.data = 0.031; }), Optional(HasSubstr("wait for data")));
  EXPECT_THAT(first_warning([](int, Iteration& step) { step.machine = 1.3; }), Optional(HasSubstr("every node")));
}

TEST(Drift, MoreOrLessWorkIsNoSlowdown) {
  EXPECT_FALSE(first_warning([](int, Iteration&) {}));
  EXPECT_FALSE(first_warning([](int since, Iteration& step) { step.foreground *= 1 + since / 50.0; }));
  EXPECT_FALSE(first_warning([](int, Iteration& step) { step.pixels *= 3; }));
  EXPECT_FALSE(first_warning([](int since, Iteration& step) { step.pixels *= since < 500 ? 0.2 : 1; }));
}

TEST(Drift, ARankIsAStragglerOnlyForTheSameWork) {
  const auto verdict = [](StragglerDetector::Effort third) {
    StragglerDetector detector;
    std::optional<std::string> warning;
    for (int iteration = 0; iteration < 200 && !warning; ++iteration)
      warning = detector.add({{1, 5}, {1.02, 5}, third});
    return warning;
  };
  EXPECT_THAT(verdict({1.3, 5}), Optional(HasSubstr("rank 2")));
  EXPECT_FALSE(verdict({2, 10}));
  EXPECT_FALSE(verdict({1.05, 5}));
}

}  // namespace
}  // namespace cairn::test
