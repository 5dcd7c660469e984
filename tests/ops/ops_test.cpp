#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"
#include "engine/graph/passes.h"
#include "ops/harness/checks.h"
#include "tests/ops/hostile.h"

namespace cairn::selftest {
namespace {

// Two threads, so that the order of work items varies.
std::unique_ptr<Device> open_for_ops(DeviceChoice choice) { return open_device({choice, 2}); }

void report(const Case& one, const Failures& failures) {
  for (const std::string& failure : failures) ADD_FAILURE() << one.name << ", " << failure;
}

std::string case_name(const testing::TestParamInfo<std::size_t>& info) { return Case::registered()[info.param]->name; }

TEST(Ops, EachHasACase) {
  ASSERT_THAT(Op::registered(), testing::Not(testing::IsEmpty()));
  std::set<std::string_view> without_a_case = Op::registered();
  for (const Case* one : Case::registered()) {
    Trial::run_all(one->body, [&](Trial& trial) {
      Graph graph = trial.graph();
      remove_dead_nodes(graph);  // a result has to depend on it
      for (const Node& node : graph.nodes) without_a_case.erase(node.op->name());
    });
  }
  EXPECT_THAT(without_a_case, testing::IsEmpty());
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

using OnStrictCpu = OnCpu;

TEST_P(OnStrictCpu, EqualsItsReference) { report(case_, check_results(case_.body, *open_strict_cpu(1, 1))); }
INSTANTIATE_TEST_SUITE_P(, OnStrictCpu, testing::Range<std::size_t>(0, Case::registered().size()), case_name);

using OnCuda = OnCpu;

TEST_P(OnCuda, EqualsItsReferenceAndTheCpuAndSurvivesBadInput) {
  if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
  const auto gpu = open_for_ops(DeviceChoice::cuda);
  report(case_, check_results(case_.body, *gpu, cpu_.get()));
  report(case_, check_hostile_inputs(case_.body, *gpu));
}
#ifdef CAIRN_HAS_CUDA
INSTANTIATE_TEST_SUITE_P(, OnCuda, testing::Range<std::size_t>(0, Case::registered().size()), case_name);
#else
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnCuda);
#endif

}  // namespace
}  // namespace cairn::selftest
