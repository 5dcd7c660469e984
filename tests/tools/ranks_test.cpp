#include <cmath>
#include <deque>

#include "engine/io/safetensors.h"
#include "engine/train/hosts.h"
#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Ranks : public TrainingTest {
 protected:
  static Arguments on_ranks(int ranks) { return {"--ranks", std::to_string(ranks), "--set", "solver.batch=4"}; }

  // The relative L2 distance between two runs' momentum, which is their updates over the learning rate.
  double update_distance(const std::string& run, const std::string& reference) const {
    const TensorFile found(checkpoints(run).back());
    const TensorFile expected(checkpoints(reference).back());
    double difference = 0;
    double size = 0;
    for (const auto& [name, entry] : expected.entries()) {
      if (!name.starts_with("optimizer/")) continue;
      const std::vector<float> a = found.floats(name);
      const std::vector<float> b = expected.floats(name);
      for (std::size_t at = 0; at < b.size(); ++at) {
        difference += std::pow(a[at] - b[at], 2);
        size += std::pow(b[at], 2);
      }
    }
    return std::sqrt(difference / size);
  }

  void expect_same_losses(const std::string& run, const std::string& reference) const {
    std::vector<json> found = lines(run + "/metrics.jsonl");
    std::vector<json> expected = lines(reference + "/metrics.jsonl");
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t index = 0; index < found.size(); ++index) {
      for (const char* key : {"loss", "grad_norm", "foreground_rois"}) {
        EXPECT_NEAR(found[index][key], expected[index][key], 1e-3 * expected[index][key].get<double>()) << key;
      }
    }
  }

  // Starts each rank as torchrun would.
  std::deque<Process> launch(const Arguments& arguments, int ranks) const {
    std::deque<Process> processes;
    for (int rank = 0; rank < ranks; ++rank) {
      const std::string place = std::to_string(rank);
      const std::string size = std::to_string(ranks);
      const ScopedVariable variables[] = {
          {"RANK", place}, {"LOCAL_RANK", place}, {"WORLD_SIZE", size}, {"LOCAL_WORLD_SIZE", size}};
      processes.emplace_back(arguments, folder_.path());
    }
    return processes;
  }
};

TEST_F(Ranks, RepeatThemselvesAndEqualOneRankThatAccumulates) {
  const Arguments brief = settings({"solver.iterations=2"});
  for (const int ranks : {2, 4}) {
    const std::string run = std::to_string(ranks);
    train(run, on_ranks(ranks) + brief);
    train(run + "again", on_ranks(ranks) + brief);
    expect_same_result(run + "again", run);
    train(run + "alone", on_ranks(1) + brief + settings({"solver.accumulate=" + run}));
    expect_same_losses(run, run + "alone");
    EXPECT_LT(update_distance(run, run + "alone"), 1e-3);
  }
  EXPECT_GT(update_distance("2", "4"), 1e-2);  // each part normalises its own losses

  train("fewer", on_ranks(4) + settings({"solver.iterations=1"}));
  cairn(Arguments{"resume", "fewer", "--ranks", "2"} + brief);
  expect_same_losses("fewer", "4");
  EXPECT_LT(update_distance("fewer", "4"), 1e-3);
}

TEST_F(Ranks, ShareTheEvaluationWithNoImageDroppedOrCountedTwice) {
  train("run", with_validation() + Arguments{"--ranks", "3"} +
                   settings({"solver.batch=3", "solver.iterations=30", "solver.decay_at=[]", "validate.every=30"}));
  json scores = json::parse(read_file(folder_ / "run/eval.json"));
  EXPECT_GT(scores["box"]["AR100"], 0);
  for (const std::string ranks : {"1", "3"}) {
    EXPECT_EQ(scores,
              json::parse(cairn({"eval", "run", "--json", "--threads", "1", "--ranks", ranks, "--out", ranks}).out));
  }
  EXPECT_EQ(read_file(folder_ / "3"), read_file(folder_ / "1"));
}

TEST_F(Ranks, ABatchThatDoesNotDivideGetsTheNearestThatDo) {
  EXPECT_THAT(train("run", on_ranks(3), 2).err, HasSubstr("The nearest that do: 3 and 6"));
}

TEST_F(Ranks, OneWithOnlyEmptyImagesKeepsStep) {
  write_data("data.json", {{.objects = 0}, {.objects = 1}});
  train("run", {"--ranks", "2"});
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 6U);
}

// A resumed Cascade Mask R-CNN on several ranks, of which one fails.
TEST_F(Ranks, OneThatFailsGivesOneReportAndTheRunRecoversExactly) {
  train("clean", on_ranks(2));
  train("run", on_ranks(2) + settings({"solver.iterations=2"}));
  const Outcome outcome =
      cairn(Arguments{"resume", "run", "--inject", "crash:roi_heads.box_head.2.roi_align.grad@3,once,rank=1",
                      "--inject", "hang:backbone.fpn_output2@5,once,rank=1"} +
            settings({"solver.iterations=6", "watchdog.seconds=4"}));
  expect_same_result("run", "clean");
  std::vector<json> faults = lines("run/faults.jsonl");
  ASSERT_EQ(faults.size(), 2U);
  EXPECT_EQ(occurrences(outcome.err, "  node    "), 2);
  EXPECT_EQ(faults[0]["node"], "roi_heads.box_head.2.roi_align.grad");
  EXPECT_EQ(faults[1]["node"], "backbone.fpn_output2");
  for (json& line : faults) EXPECT_EQ(line["rank"], 1);
}

TEST_F(Ranks, AllWithholdAStepThatFailsOnOne) {
  train("clean", on_ranks(2));
  for (const std::string injection :
       {"bounds:roi_heads.mask_head.targets@3,rank=1", "nan:backbone.fpn_lateral4.grad@4,rank=1"}) {
    const Outcome outcome = train("run", on_ranks(2) + Arguments{"--inject", injection}, 3);
    EXPECT_EQ(occurrences(outcome.err, "error:"), 1);
    json line = lines("run/faults.jsonl").back();
    EXPECT_EQ(fmt::format("{}:{}@{},rank={}", line["kind"].get<std::string>(), line["node"].get<std::string>(),
                          line["iteration"].dump(), line["rank"].dump()),
              injection);
  }
  train("run", on_ranks(2));
  expect_same_result("run", "clean");
}

TEST_F(Ranks, WeightsThatDifferNameTheRank) {
  train("run", Arguments{"--ranks", "3", "--inject", "nan:solver.sgd@1,once,rank=2,output=0"} +
                   settings({"solver.batch=3", "solver.iterations=1"}));
  json line = fault("run");
  EXPECT_EQ(line["kind"], "mismatch");
  EXPECT_EQ(line["rank"], 2);
}

TEST_F(Ranks, OneThatIsKilledIsNamedAndNoneOutlivesTheSupervisor) {
  Process process(train_command("run", on_ranks(2) + settings({"solver.iterations=100000"})), folder_.path());
  wait_for_iteration(process, "run", 2);
  const std::vector<pid_t> first = workers_of(process);
  ASSERT_EQ(first.size(), 2U);
  kill(first[1], SIGKILL);
  while (process.running() && lines("run/faults.jsonl").empty())
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_EQ(fault("run")["rank"], 1);
  const std::vector<pid_t> second = workers_of(process);
  process.signal(SIGKILL);
  expect_gone(first);
  expect_gone(second);
}

TEST_F(Ranks, ALongEvaluationOnOneIsNoTimeout) {
  // The first rank gets every large image, and the second waits for it. There are more until that outlasts the
  // watchdog.
  std::chrono::duration<double> evaluation{};
  for (std::size_t images = 12; evaluation.count() < 4 && !HasFailure(); images *= 2) {
    std::vector<Scene> scenes(images, {{900, 30}});
    for (std::size_t image = 0; image < images; image += 2) scenes[image].size = {200, 200};
    write_data("val.json", scenes);
    const fs::path run = std::to_string(images);
    train(run, Arguments{"--ranks", "2"} +
                   settings({"data.val={annotations: val.json, images: .}", "input.test_short_side=1500",
                             "input.max_side=1500", "solver.iterations=1", "watchdog.seconds=3"}));
    EXPECT_FALSE(fs::exists(folder_ / run / "faults.jsonl"));
    evaluation =
        fs::last_write_time(folder_ / run / "eval.json") - fs::last_write_time(folder_ / run / "metrics.jsonl");
  }
}

TEST_F(Ranks, UnderALauncherAFaultEndsAllAndTheSameCommandContinues) {
  const Arguments job = settings({"solver.batch=4"});
  train("clean", job + Arguments{"--ranks", "2"});
  for (Process& process : launch(train_command("early", job + Arguments{"--inject", "crash:image@1,rank=1"}), 2))
    EXPECT_EQ(process.wait().status, 3);
  for (Process& process : launch(train_command("early", job), 2)) EXPECT_EQ(process.wait().status, 0) << process.err();

  std::string reports;
  for (Process& process :
       launch(train_command("run", job + Arguments{"--inject", "crash:roi_heads.sample@5,rank=1"}), 2)) {
    EXPECT_EQ(process.wait().status, 3);
    reports += process.err();
  }
  EXPECT_EQ(occurrences(reports, "error:"), 1) << reports;
  EXPECT_EQ(fault("run")["node"], "roi_heads.sample");
  EXPECT_THAT(checkpoints("run"), testing::ElementsAre(testing::ResultOf(
                                      [](const fs::path& file) { return std::stoi(file.filename()); }, 4)));
  for (Process& process : launch(train_command("run", job), 2)) EXPECT_EQ(process.wait().status, 0) << process.err();
  expect_same_result("run", "clean");
}

TEST_F(Ranks, InAShellFromSrunOneSaysWhatItWaitsForAndTheOptionWins) {
  const ScopedVariable variables[] = {{"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}, {"SLURM_STEP_NUM_TASKS", "4"}};
  {
    Process waiting(train_command("run", settings({"solver.batch=4"})), folder_.path());
    for (int tries = 0; tries < 1000 && waiting.err().empty(); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    EXPECT_THAT(waiting.err(), testing::AllOf(HasSubstr("Waiting for rank 1, 2, 3"), HasSubstr("SLURM_STEP_NUM_TASKS"),
                                              HasSubstr("--ranks")));
  }
  train("run", on_ranks(1) + settings({"solver.iterations=1"}));
}

TEST_F(Ranks, GpusThatALauncherLeavesIdleAreExplainedOnceForEachHost) {
  const ScopedVariable pod[] = {{"RANK", "1"}, {"WORLD_SIZE", "4"}};
  EXPECT_THAT(idle_gpus(8).value_or(""), testing::AllOf(HasSubstr("1 of its 8"), HasSubstr("LOCAL_RANK is not set")));
  EXPECT_FALSE(idle_gpus(1));
  const ScopedVariable first{"LOCAL_RANK", "0"};
  EXPECT_FALSE(idle_gpus(8));
  const ScopedVariable two{"LOCAL_WORLD_SIZE", "2"};
  EXPECT_THAT(idle_gpus(8).value_or(""), HasSubstr("LOCAL_WORLD_SIZE is 2"));
  EXPECT_FALSE(idle_gpus(2));
  const ScopedVariable second{"LOCAL_RANK", "1"};
  EXPECT_FALSE(idle_gpus(8));
}

TEST_F(Ranks, TheManualsSlurmScriptPassesItsCoresAndRequeuesWhatCanGoOn) {
  const std::string page = read_file(fs::path(CAIRN_SOURCE_DIR) / "docs/distributed.md");
  const std::size_t start = page.find("#!/bin/bash");
  const std::string script = page.substr(start, page.find("```", start) - start);
  const auto calls = [&](int status, int restarts) {
    const fs::path job = folder_.write("job", fmt::format(R"(exec >"$0.calls"
SLURM_CPUS_PER_TASK=8 SLURM_JOB_ID=7 SLURM_RESTART_COUNT={}
srun() {{ echo srun "$@"; return {}; }}
scontrol() {{ echo scontrol "$@"; }}
{})",
                                                          restarts, status, script));
    EXPECT_EQ(std::system(fmt::format("bash '{}'", job.string()).c_str()), W_EXITCODE(status, 0));
    return read_file(folder_ / "job.calls");
  };
  EXPECT_THAT(calls(0, 0), testing::StartsWith("srun --cpus-per-task=8 cairn train"));
  for (const int status : {0, 2, 3, 143}) EXPECT_EQ(calls(status, 19).contains("scontrol requeue 7"), status >= 3);
  EXPECT_THAT(calls(3, 20), testing::Not(HasSubstr("requeue")));
}

}  // namespace
}  // namespace cairn::test
