#include <nlohmann/json.hpp>

#include "data/draw/sample.h"
#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"
#include "tests/support/program.h"
#include "tools/cli/short_training.h"

namespace cairn {
namespace {

TEST(Doctor, SaysThatTheCpuWillBeUsed) {
  if (cuda_card_present()) GTEST_SKIP() << "there is a GPU";
  const test::Outcome outcome = test::run_cairn({"doctor"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, testing::HasSubstr("No NVIDIA GPU is visible, so Cairn will use the CPU"));
  const auto answer = nlohmann::json::parse(test::run_cairn({"doctor", "--json"}).out);
  EXPECT_EQ(answer["fit"], true);
  EXPECT_EQ(answer["device"], "cpu");
}

TEST(Doctor, ExplainsWhyCudaCannotBeUsed) {
  if (cuda_card_present()) GTEST_SKIP() << "there is a GPU";
  for (const char* command : {"doctor", "selftest"}) {
    const test::Outcome outcome = test::run_cairn({command, "--set", "device=cuda"});
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.out + outcome.err, testing::ContainsRegex("driver|has no CUDA device"));
  }
  EXPECT_EQ(nlohmann::json::parse(test::run_cairn({"doctor", "--json", "--set", "device=cuda"}).out)["fit"], false);
}

class StrictTraining : public testing::TestWithParam<Precision> {};

TEST_P(StrictTraining, PassesAndTheOrderChangesNoBit) {
  const test::TempFolder data;
  write_sample_data(data.path(), 0);
  const auto train = [&](std::unique_ptr<Device> device) {
    return train_briefly(std::move(device), GetParam(), data.path(), 1);
  };
  const ShortTraining first = train(open_strict_cpu(1, 1));
  const ShortTraining second = train(open_strict_cpu(2, 1));
  EXPECT_EQ(first.steps, second.steps);
  EXPECT_EQ(first.hash, second.hash);
  EXPECT_TRUE(first.steps[0].contains("loss_mask"));

  const ShortTraining plain = train(open_device({DeviceChoice::cpu, 1}));
  EXPECT_THAT(disagreements(first, plain, GetParam()), testing::IsEmpty());
  ShortTraining wrong = first;
  wrong.steps[0]["loss_rpn_cls"] *= 1.05;
  wrong.steps.back()["total"] = NAN;
  EXPECT_THAT(disagreements(wrong, plain, GetParam()), testing::SizeIs(2));
}
INSTANTIATE_TEST_SUITE_P(, StrictTraining, testing::Values(Precision::fp32, Precision::bf16),
                         [](const auto& info) { return info.param == Precision::bf16 ? "Bf16" : "Fp32"; });

}  // namespace
}  // namespace cairn
