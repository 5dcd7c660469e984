// The supervisor's handling of a GPU, with the strict CPU for one.

#include "engine/cpu/cpu_device.h"
#include "engine/cpu/strict.h"
#include "engine/train/supervisor.h"
#include "tests/support/training.h"
#include "tools/detection/task.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class GpuFaults : public TrainingTest {
 protected:
  static constexpr const char* kNode = "backbone.fpn_output2";

  GpuFaults() {
    const fs::path smi = folder_.write("nvidia-smi", "#!/bin/sh\necho the cards are warm\n");
    fs::permissions(smi, fs::perms::owner_all);
  }

  static std::unique_ptr<Device> open_strict(const DeviceOptions& options) {
    return open_strict_cpu(options.card, options.threads);
  }

  // Returns the exit status. The supervisor has a process of its own, as it takes over signals.
  int supervised(const std::string& run, const Arguments& injections = {}, const Settings& more = {}) const {
    Job job =
        detection_job(load_config(folder_ / "tiny.yaml", Settings{"solver.iterations=5"} + more), {folder_ / run});
    job.rank = {.world_size = ranks_, .first_world_size = ranks_, .local_size = ranks_, .threads = 1};
    job.gpus = gpus_;
    job.injections = parse_injections(injections, ranks_);
    job.open = open_;
    const RunLock lock(job.folder);
    std::fflush(nullptr);
    const pid_t supervisor = fork();
    if (supervisor == 0) [&]() noexcept { _exit(supervise(job)); }();
    int status = 0;
    waitpid(supervisor, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  int ranks_ = 1;
  int gpus_ = 1;
  decltype(Job::open) open_ = open_strict;
  ScopedVariable path_{"PATH", folder_.path().string() + ":" + std::getenv("PATH")};
};

TEST_F(GpuFaults, AStickyErrorIsACrashOfItsNodeAndIsTriedOnASecondGpu) {
  gpus_ = 2;
  ASSERT_EQ(supervised("run", {fmt::format("crash:{}@2", kNode)}), 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "crash");
  EXPECT_EQ(line["node"], kNode);
  EXPECT_EQ(line["iteration"], 2);
  EXPECT_EQ(line["recurred"], true);
  EXPECT_EQ(line["images"].size(), 2U);
  EXPECT_THAT(line["found"], HasSubstr("sticky"));
  EXPECT_THAT(line["cards"], HasSubstr("the cards are warm"));
  EXPECT_THAT(line["advice"], HasSubstr("also on another GPU"));
}

// The host learns of each crash while it works on the next iteration, whose images are not to blame.
TEST_F(GpuFaults, TransientCrashesBehindTheHostAreNamedAndChangeNoBit) {
  ASSERT_EQ(supervised("clean"), 0);
  ASSERT_EQ(supervised("run", {fmt::format("crash:{}@2,once", kNode), "crash:solver.sgd@4,once"}), 0);
  expect_same_result("run", "clean");
  std::vector<json> faults = lines("run/faults.jsonl");
  ASSERT_EQ(faults.size(), 2U);
  EXPECT_EQ(faults[0]["node"], kNode);
  EXPECT_EQ(faults[0]["iteration"], 2);
  EXPECT_EQ(faults[1]["node"], "solver.sgd");
  EXPECT_EQ(faults[1]["iteration"], 4);
  for (json& line : faults) {
    EXPECT_EQ(line["kind"], "crash");
    EXPECT_EQ(line["recurred"], false);
    EXPECT_THAT(line["images"], testing::IsEmpty());
  }
}

class BadGpu final : public CpuDevice {
 public:
  using CpuDevice::bind;
  using CpuDevice::CpuDevice;

  Command bind(const Convolution&) override {
    return [] { throw DeviceError("the convolution failed"); };
  }
};

TEST_F(GpuFaults, ASecondGpuBlamesTheFirst) {
  gpus_ = 2;
  open_ = [](const DeviceOptions& options) -> std::unique_ptr<Device> {
    return options.card == 0 ? std::make_unique<BadGpu>(1) : open_strict(options);
  };
  ASSERT_EQ(supervised("run"), 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "library");
  EXPECT_THAT(line["advice"], HasSubstr("but not on another GPU: the GPU is at fault"));
}

TEST_F(GpuFaults, RanksSurviveTheCrashOfOneGpu) {
  ranks_ = gpus_ = 2;
  const Settings brief{"solver.iterations=3"};
  ASSERT_EQ(supervised("clean", {}, brief), 0);
  ASSERT_EQ(supervised("run", {fmt::format("crash:{}@2,once,rank=1", kNode)}, brief), 0);
  expect_same_result("run", "clean");
  json line = fault("run");
  EXPECT_EQ(line["kind"], "crash");
  EXPECT_EQ(line["rank"], 1);
  EXPECT_EQ(line["node"], kNode);
}

// The first rank has stood still for longer, as the second is slow to reach the node in which it hangs.
TEST_F(GpuFaults, AGpuThatWaitsForASumIsNotTheOneThatHangs) {
  ranks_ = gpus_ = 2;
  ASSERT_EQ(supervised("run", {"slow:image@3,rank=1", "hang:solver.veto@3,rank=1"}, {"watchdog.seconds=5"}), 3);
  json line = fault("run");
  EXPECT_EQ(line["kind"], "hang");
  EXPECT_EQ(line["rank"], 1);
  EXPECT_EQ(line["node"], "solver.veto");
}

}  // namespace
}  // namespace cairn::test
