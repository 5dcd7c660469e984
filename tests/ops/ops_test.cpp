#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/ops/harness/checks.h"

namespace cairn::test {
namespace {

// Two threads, so that the order of work items varies.
std::unique_ptr<Device> open_for_ops(DeviceChoice choice) { return open_device({choice, 2}); }

void report(const Case& one, const Failures& failures) {
  for (const std::string& failure : failures) ADD_FAILURE() << one.name << ", " << failure;
}

std::string case_name(const testing::TestParamInfo<std::size_t>& info) { return Case::registered()[info.param]->name; }

TEST(Ops, EachHasACase) {
  ASSERT_THAT(Op::registered(), testing::Not(testing::IsEmpty()));
  EXPECT_THAT(ops_without_a_case(), testing::IsEmpty());
}

class OnCpu : public testing::TestWithParam<std::size_t> {
 protected:
  const Case& case_ = *Case::registered()[GetParam()];
  std::unique_ptr<Device> cpu_ = open_for_ops(DeviceChoice::cpu);
};

TEST_P(OnCpu, EqualsItsReference) { report(case_, check_results(case_.body, *cpu_)); }
INSTANTIATE_TEST_SUITE_P(, OnCpu, testing::Range<std::size_t>(0, Case::registered().size()), case_name);

using Hostile = OnCpu;

TEST_P(Hostile, InputIsReportedAndHarmless) { report(case_, check_hostile_inputs(case_.body, *cpu_)); }
INSTANTIATE_TEST_SUITE_P(, Hostile, testing::Range<std::size_t>(0, Case::registered().size()), case_name);

class OnCuda : public testing::Test {
 protected:
  void SetUp() override {
    gpu_ = open_for_ops(DeviceChoice::automatic);
    if (gpu_->target() != Target::cuda) GTEST_SKIP() << "there is no GPU, or this build has no CUDA device";
  }

  std::unique_ptr<Device> gpu_;
};

TEST_F(OnCuda, EveryOpEqualsItsReferenceAndTheCpu) {
  const auto cpu = open_for_ops(DeviceChoice::cpu);
  for (const Case* one : Case::registered()) report(*one, check_results(one->body, *gpu_, cpu.get()));
}

TEST_F(OnCuda, BadInputIsReportedAndHarmless) {
  for (const Case* one : Case::registered()) report(*one, check_hostile_inputs(one->body, *gpu_));
}

}  // namespace
}  // namespace cairn::test
