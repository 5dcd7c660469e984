#include <random>

#include <sys/resource.h>

#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Resume : public TrainingTest {
 protected:
  static void flip_a_byte(const fs::path& path, double where) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const auto at = static_cast<std::streamoff>(where * static_cast<double>(fs::file_size(path)));
    const int byte = file.seekg(at).get();
    file.seekp(at).put(static_cast<char>(byte ^ 4));
  }
};

TEST_F(Resume, SevenStepsAndThirteenAreTwentyOnAnyLoaderThreads) {
  train("whole", settings({"solver.iterations=20"}));
  train("run", settings({"solver.iterations=7"}) + Arguments{"--loader-threads", "3"});
  const Outcome outcome = cairn({"resume", "run", "--set", "solver.iterations=20", "--loader-threads", "2"});
  expect_same_result("run", "whole");
  EXPECT_THAT(outcome.err, testing::AllOf(HasSubstr("solver.iterations: 7 -> 20"), HasSubstr("1 thread")));
  EXPECT_EQ(lines("run/changes.jsonl").size(), 1U);

  json replayed = json::parse(cairn({"replay", "run", "--iteration", "9", "--json"}).out);
  EXPECT_EQ(replayed["loss"], lines("whole/metrics.jsonl")[8]["loss"]);
}

TEST_F(Resume, TheLogHasTheScheduleAndEveryPhase) {
  train("run", {"--profile"});
  std::vector<json> log = lines("run/metrics.jsonl");
  const std::vector<double> rates{2e-6, 1.001e-3, 2e-3, 2e-3, 2e-3, 2e-4};
  ASSERT_EQ(log.size(), rates.size());
  for (std::size_t index = 0; index < log.size(); ++index) {
    EXPECT_EQ(log[index]["iteration"], index + 1);
    EXPECT_NEAR(log[index]["lr"], rates[index], 1e-12);
    double phases = 0;
    for (const char* phase : {"data", "forward", "backward", "reduce", "update"}) {
      EXPECT_GT(log[index]["seconds"][phase], 0) << phase;
      phases += log[index]["seconds"][phase].get<double>();
    }
    EXPECT_LE(phases, log[index]["seconds"]["total"]);
  }
  EXPECT_THAT(read_file(folder_ / "run/profile.txt"), HasSubstr("roi_heads.mask_head.deconv (linear)"));
  const std::size_t nodes = json::parse(cairn({"graph", "tiny.yaml", "--json"}).out).size();
  EXPECT_EQ(json::parse(read_file(folder_ / "run/trace.json"))["traceEvents"].size(), 6 * (nodes + 2));
}

// Two hundred kills when thorough, and otherwise ten.
TEST_F(Resume, KillsAtRandomMomentsAndDamagedCheckpointsChangeNothing) {
  const int kills = is_thorough() ? 200 : 10;
  const Arguments job =
      with_validation() + settings({fmt::format("solver.iterations={}", 8 * kills), "validate.every=20",
                                    "checkpoint.every=3", "watchdog.restarts=1000"});
  train("whole", job);
  std::mt19937 random(7);
  const auto chance = [&] { return std::uniform_real_distribution()(random); };
  for (int kill = 0; kill < kills; ++kill) {
    Process process(train_command("run", job), folder_.path());
    // Mostly a few iterations on, and sometimes while it starts.
    if (chance() < 0.8) wait_for_iteration(process, "run", lines("run/metrics.jsonl").size() + 1 + random() % 4);
    std::this_thread::sleep_for(std::chrono::duration<double>(0.1 * chance()));
    const std::vector<pid_t> workers = workers_of(process);
    if (!workers.empty() && chance() < 0.2) {
      ::kill(workers[0], SIGKILL);
      std::this_thread::sleep_for(std::chrono::duration<double>(0.5 * chance()));
    }
    process.signal(SIGKILL);
    ASSERT_EQ(process.wait().status, 128 + SIGKILL) << process.err();
    expect_gone(workers);
    if (const auto files = checkpoints("run"); !files.empty() && kill % 4 == 3) {
      kill % 8 == 3 ? flip_a_byte(files.back(), chance())
                    : fs::resize_file(files.back(), fs::file_size(files.back()) * chance());
    }
  }
  train("run", job);
  expect_same_result("run", "whole");
  EXPECT_EQ(lines("run/validation.jsonl"), lines("whole/validation.jsonl"));
  EXPECT_TRUE(read_file(folder_ / "run/best.safetensors") == read_file(folder_ / "whole/best.safetensors"));
}

TEST_F(Resume, ADamagedCheckpointIsNamedAndTheOneBeforeIsUsed) {
  const Arguments job = settings({"checkpoint.every=2"});
  train("whole", job);
  fs::copy(folder_ / "whole", folder_ / "run", fs::copy_options::recursive);
  fs::remove(folder_ / "run/model.safetensors");
  fs::resize_file(checkpoints("run")[2], 5000000);
  flip_a_byte(checkpoints("run")[1], 0.7);
  EXPECT_THAT(cairn({"resume", "run"}).err,
              testing::AllOf(HasSubstr("6.safetensors: truncated"), HasSubstr("4.safetensors: damaged"),
                             HasSubstr("after iteration 2")));
  expect_same_result("run", "whole");
}

TEST_F(Resume, SignalsSaveAndASecondProcessIsRefused) {
  std::size_t done = 0;
  for (const int signal : {SIGINT, SIGTERM}) {
    Process process(train_command("run", settings({"solver.iterations=100000"})), folder_.path());
    wait_for_iteration(process, "run", done + 2);
    if (signal == SIGINT) {
      EXPECT_THAT(cairn({"resume", "run"}, 2).err, HasSubstr("in use by another process"));
    }
    process.signal(signal);
    EXPECT_EQ(process.wait().status, 128 + signal);
    done = lines("run/metrics.jsonl").size();
    EXPECT_EQ(std::stoul(checkpoints("run").back().filename()), done);
  }
}

TEST_F(Resume, AFullDiskIsAClearErrorAndLeavesTheCheckpointsWhole) {
  train("whole");
  train("run", settings({"solver.iterations=3"}));
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1 << 20, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &small);
  const Outcome outcome = cairn({"resume", "run", "--set", "solver.iterations=6", "--set", "watchdog.seconds=6"}, 2);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_THAT(outcome.err, HasSubstr("safetensors: cannot write: File too large"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "run/checkpoints"), {}), 1);
  EXPECT_THAT(cairn({"resume", "run"}).err, HasSubstr("after iteration 3"));
  expect_same_result("run", "whole");
}

TEST_F(Resume, ASettingTakesEffectButOtherDataOrAnotherModelIsRefused) {
  train("run", settings({"solver.iterations=2"}));
  cairn({"resume", "run", "--set", "solver.iterations=3", "--set", "solver.lr=0.005"});
  EXPECT_EQ(lines("run/metrics.jsonl")[2]["lr"], 0.005);
  const std::string config = read_file(folder_ / "run/config.yaml");
  EXPECT_THAT(config, HasSubstr("lr: 0.005"));

  EXPECT_THAT(train("run", {}, 2).err,
              testing::AllOf(HasSubstr("a different run"), HasSubstr("solver.lr: 0.005 -> 0.002")));
  EXPECT_THAT(cairn({"resume", "run", "--set", "solver.iterations=1"}, 2).err, HasSubstr("has done 3 already"));
  EXPECT_THAT(cairn({"resume", "run", "--set", "model.box.hidden=32"}, 2).err,
              testing::AllOf(HasSubstr("model.box.hidden: 16 -> 32"), HasSubstr("model.weights")));
  write_data("data.json", {{}, {}, {}});
  EXPECT_THAT(cairn({"resume", "run"}, 2).err,
              testing::AllOf(HasSubstr("had 8 images and 16 objects, and has 3 images"), HasSubstr("Fine-tune")));
  EXPECT_EQ(read_file(folder_ / "run/config.yaml"), config);
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 3U);
}

TEST_F(Resume, AFolderWithOtherFilesOfTheSameNamesIsLeftAlone) {
  folder_.write("mine/config.yaml", "seed: 3\n");
  EXPECT_THAT(train("mine", {}, 2).err, HasSubstr("would overwrite its config.yaml"));
  EXPECT_THAT(cairn({"resume", "mine"}, 2).err, HasSubstr("not a run"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_ / "mine"), {}), 1);
}

TEST_F(Resume, AFinishedRunWithoutItsCheckpointsIsNotStartedAgain) {
  train("run");
  fs::remove_all(folder_ / "run/checkpoints");
  EXPECT_THAT(train("run", {}, 2).err, HasSubstr("has a model but no checkpoint"));
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 6U);
}

TEST_F(Resume, TheBestModelIsNeverAheadOfTheCheckpoints) {
  train("run", with_validation() + settings({"validate.every=2", "solver.iterations=3"}));
  EXPECT_EQ(std::stoi(checkpoints("run").front().filename()), 2);
}

TEST_F(Resume, AOneClassModelAndItsCheckpointPredictWithNoConfig) {
  write_data("data.json", {{}, {}}, 1);
  train("run", settings({"solver.iterations=1"}));
  fs::rename(folder_ / "run/model.safetensors", folder_ / "alone.safetensors");
  const auto predict = [&](const std::string& model) {
    return json::parse(cairn({"predict", model, "data-0.png", "--out", "out", "--min-score", "0", "--json"}).out);
  };
  json detections = predict("alone.safetensors");
  EXPECT_EQ(detections.at(0)["category"], "a");
  EXPECT_EQ(predict(checkpoints("run")[0]), detections);
}

}  // namespace
}  // namespace cairn::test
