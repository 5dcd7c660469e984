#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "engine/cuda/diagnosis.h"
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

// A CPU whose convolutions, like a GPU's, run over the dead rows too. It shows that their producers zero them.
class WholeCapacityCpu final : public Device {
 public:
  Index row_chunk(Index capacity) const override { return capacity; }
  Task bind(const Convolution& convolution) override {
    Convolution whole = convolution;
    whole.count = nullptr;
    return [count = convolution.count, on_all = cpu_->bind(whole), on_none = cpu_->bind(convolution)] {
      count != nullptr&&* count == 0 ? on_none() : on_all();
    };
  }

  Target target() const override { return cpu_->target(); }
  std::string name() const override { return cpu_->name(); }
  bool has_fast_bf16() const override { return cpu_->has_fast_bf16(); }
  void* stream() const override { return cpu_->stream(); }
  std::size_t free_bytes() const override { return cpu_->free_bytes(); }
  Buffer allocate(std::size_t bytes) override { return cpu_->allocate(bytes); }
  void upload(void* to, const void* from, std::size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, const void* from, std::size_t bytes) override { cpu_->download(to, from, bytes); }
  void synchronize() override { cpu_->synchronize(); }
  Task bind(const KeySort& sort) override { return cpu_->bind(sort); }
  Task record(std::vector<Task> tasks) override { return cpu_->record(std::move(tasks)); }
  std::future<std::vector<std::byte>> download_later(const void* from, std::size_t bytes) override {
    return cpu_->download_later(from, bytes);
  }
  void* share(void* pages, std::size_t bytes) override { return cpu_->share(pages, bytes); }

 private:
  std::unique_ptr<Device> cpu_ = open_for_ops(DeviceChoice::cpu);
};

TEST(Ops, DeadRowsDoNotReachALibrarysSums) {
  WholeCapacityCpu device;
  for (const Case* one : Case::registered()) report(*one, check_results(one->body, device));
}

class OnCuda : public testing::Test {
 protected:
  void SetUp() override {
#ifdef CAIRN_HAS_CUDA
    if (cuda_card_present()) gpu_ = open_for_ops(DeviceChoice::cuda);
#endif
    if (!gpu_) GTEST_SKIP() << "there is no GPU, or this build has no CUDA device";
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
