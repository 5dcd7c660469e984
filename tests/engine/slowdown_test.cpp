#include "engine/train/slowdown.h"

#include <functional>
#include <random>

#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Optional;

// Made-up iterations of about 0.1 s, with noise, spikes and images of many sizes.
struct Iteration {
  double pixels = 1;
  double foreground = 1;
  double data = 0.001;
  double extra_in_head = 0;
  double machine = 1;
  double model = 1;  // slows every node, but not the reference work
};

// What is named in 2,000 iterations. Each cause must be within 200 of a change, at iteration 300 or 1,000.
std::vector<std::string> causes(const std::function<void(int, Iteration&)>& change) {
  SlowdownWatch detector({{"backbone"}, {"head"}, {"mask"}, {"update"}});
  std::mt19937 random(3);
  const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  std::vector<std::string> named;
  for (int index = 1; index <= 2000; ++index) {
    Iteration step{between(0.7, 1.3), between(0.5, 1.5)};
    if (index >= 300) change(index - 300, step);
    const double pace = step.machine * between(0.95, 1.05) * (index % 97 == 0 || index < 3 ? 10 : 1);
    const double noise = pace * step.model;
    const std::vector<NodeCost> nodes{{0, noise * (0.005 + 0.062 * step.pixels), 1e9 * step.pixels},
                                      {1, noise * 0.02 + step.extra_in_head, 1e8},
                                      {2, noise * (0.002 + 0.008 * step.foreground), 1e8 * step.foreground},
                                      {3, noise * 0.003, 1e7}};
    for (const auto& [kind, text] :
         detector.add(nodes, step.data, index % 5 == 0 ? std::optional(pace) : std::nullopt)) {
      EXPECT_TRUE((index > 300 && index <= 500) || (index > 1000 && index <= 1200)) << index << ": " << text;
      named.push_back(text);
    }
  }
  return named;
}

TEST(Drift, NamesWhatSlowedDown) {
  EXPECT_THAT(causes([](int, Iteration& step) { step.extra_in_head = 0.03; }), ElementsAre(HasSubstr("operator head")));
  EXPECT_THAT(causes([](int, Iteration& step) { step.data = 0.031; }), ElementsAre(HasSubstr("wait for data")));
  EXPECT_THAT(causes([](int, Iteration& step) { step.machine = 1.3; }), ElementsAre(HasSubstr("the machine is busy")));
  EXPECT_THAT(causes([](int, Iteration& step) { step.model = 1.3; }), ElementsAre(HasSubstr("many operators")));
}

TEST(Drift, AMachineThatChangesSpeedHidesNothing) {
  const auto with_machine = [](double pace) {
    return causes([pace](int, Iteration& step) {
      step.extra_in_head = 0.03;
      step.machine = pace;
    });
  };
  EXPECT_THAT(with_machine(0.65), ElementsAre(HasSubstr("operator head")));
  EXPECT_THAT(with_machine(1.4),
              testing::UnorderedElementsAre(HasSubstr("operator head"), HasSubstr("the machine is busy")));
}

TEST(Drift, NamesASecondCauseToo) {
  EXPECT_THAT(causes([](int since, Iteration& step) {
                step.extra_in_head = 0.03;
                if (since >= 700) step.data = 0.031;
              }),
              ElementsAre(HasSubstr("operator head"), HasSubstr("wait for data")));
}

TEST(Drift, MoreOrLessWorkIsNoSlowdown) {
  EXPECT_THAT(causes([](int, Iteration&) {}), IsEmpty());
  EXPECT_THAT(causes([](int since, Iteration& step) { step.foreground *= 1 + since / 50.0; }), IsEmpty());
  EXPECT_THAT(causes([](int, Iteration& step) { step.pixels *= 3; }), IsEmpty());
  EXPECT_THAT(causes([](int since, Iteration& step) { step.pixels *= since < 500 ? 0.2 : 1; }), IsEmpty());
}

TEST(Drift, ARankIsAStragglerOnlyForTheSameWork) {
  const auto verdict = [](StragglerWatch::Effort third) {
    StragglerWatch detector;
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
