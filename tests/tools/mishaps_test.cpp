#include "tests/support/mishaps.h"

#include "engine/train/memory.h"
#include "engine/train/storage.h"
#include "tools/config/config.h"
#include "tools/detection/task.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Mishaps : public MishapTest {
 protected:
  static Arguments longer() { return settings({"solver.iterations=12", "validate.every=12"}); }
  static Arguments endless() { return settings({"solver.iterations=100000"}); }
};

TEST_F(Mishaps, ImagesThatAreAwayForAMomentChangeNothing) {
  const Arguments job = longer() + with_images_in("photos") + with_images_in("others", "val");
  train("whole", job);
  Process process(train_command("run", job), folder_.path());
  wait_for_iteration(process, "run", 1);
  unmount("photos");
  unmount("others");
  sleep(1.5);
  mount("photos");
  wait_for_iteration(process, "run", 11);
  sleep(1.5);
  mount("others");
  ASSERT_EQ(process.wait().status, 0) << process.err();
  expect_same_result("run", "whole");
  EXPECT_EQ(lines("run/validation.jsonl"), lines("whole/validation.jsonl"));
  EXPECT_THAT(lines("run/left_out.jsonl"), testing::IsEmpty());
}

TEST_F(Mishaps, ImagesThatStayAwayEndTheRunSaved) {
  const Arguments job =
      longer() + with_images_in("photos") + with_images_in("others", "val") + settings({"watchdog.seconds=6"});
  train("whole", job);
  for (const std::string folder : {"photos", "others"}) {
    const std::string run = "without-" + folder;
    Process process(train_command(run, job), folder_.path());
    wait_for_iteration(process, run, 1);
    unmount(folder);
    EXPECT_EQ(process.wait().status, 3);
    EXPECT_THAT(process.err(),
                AllOf(HasSubstr("data out of reach"), HasSubstr(folder + "/data-"), HasSubstr("cairn resume " + run)));
    EXPECT_EQ(fault(run)["kind"], "storage");
    expect_all_saved(run);
    mount(folder);
    cairn({"resume", run});
    expect_same_result(run, "whole");
    EXPECT_EQ(lines(run + "/validation.jsonl"), lines("whole/validation.jsonl"));
  }
}

TEST_F(Mishaps, ACorruptImageIsLeftOutEvenOnceItIsMended) {
  const Arguments job = with_images_in("photos") + with_images_in("others", "val") +
                        settings({"solver.iterations=12", "checkpoint.every=4", "validate.every=6"});
  corrupt("photos/data-2.png");
  corrupt("others/data-5.png");
  const Outcome outcome = train("run", job);
  const std::vector<json> left_out = lines("run/left_out.jsonl");
  ASSERT_EQ(left_out.size(), 2U);
  for (const std::string image : {"photos/data-2.png", "others/data-5.png"}) {
    EXPECT_EQ(occurrences(outcome.err, image), 1) << outcome.err;
    EXPECT_TRUE(left_out[0]["image"] == image || left_out[1]["image"] == image) << image;
    restore(image);
  }
  expect_a_resume_to_repeat("run");
}

TEST_F(Mishaps, AnImageThatWasLeftOutMayBeEmptyOrGoneOnAResume) {
  Process process(train_command("run", longer() + with_images_in("photos") + settings({"checkpoint.every=4"})),
                  folder_.path());
  wait_for_iteration(process, "run", 1);
  write_file(folder_ / "photos/data-2.png", "");
  ASSERT_EQ(process.wait().status, 0) << process.err();
  ASSERT_EQ(lines("run/left_out.jsonl").size(), 1U);
  expect_a_resume_to_repeat("run");

  fs::remove(folder_ / "photos/data-2.png");
  const std::string line = lines("run/left_out.jsonl")[0].dump();
  folder_.write("run/left_out.jsonl", "\xEF\xBB\xBF\r\n" + line);  // as an editor may leave it
  expect_a_resume_to_repeat("run");
  folder_.write("run/left_out.jsonl", line + "\n" + line.substr(0, 20));  // as a power cut may
  cairn({"resume", "run"});
  EXPECT_EQ(read_damages(folder_ / "run/left_out.jsonl").size(), 1U);
  folder_.write("run/left_out.jsonl", line.substr(0, 20) + "\n" + line);
  EXPECT_THAT(cairn({"resume", "run"}, 2).err, HasSubstr("left_out.jsonl: line 1"));
}

TEST_F(Mishaps, BatchesThatWereReadAheadLoseADamagedImageToo) {
  // The image is mended before the training reaches the batch that found it damaged.
  const Arguments job =
      with_images_in("photos") + settings({"solver.iterations=24", "checkpoint.every=4", "checkpoint.keep=6"});
  Process process(train_command("run", job + Arguments{"--loader-threads", "4"}), folder_.path());
  wait_for_iteration(process, "run", 1);
  corrupt("photos/data-2.png");
  wait_for_iteration(process, "run", 7);
  restore("photos/data-2.png");
  ASSERT_EQ(process.wait().status, 0) << process.err();
  expect_a_resume_to_repeat("run");
}

TEST(Patience, CountsTheTimeThatTriesTake) {
  int tries = 0;
  const auto fail_slowly = [&] {
    ++tries;
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    throw StorageError("full");
  };
  EXPECT_THROW(with_patience(0.6, fail_slowly), StorageError);
  EXPECT_EQ(tries, 3);
}

TEST_F(Mishaps, ManyCorruptImagesEndTheRunSaved) {
  const Arguments job = endless() + with_images_in("photos");
  Process process(train_command("run", job), folder_.path());
  wait_for_iteration(process, "run", 2);
  for (int image = 0; image < 4; ++image) corrupt(fmt::format("photos/data-{}.png", image));
  EXPECT_EQ(process.wait().status, 2);
  EXPECT_THAT(process.err(), AllOf(HasSubstr("more than 2 files are damaged"), HasSubstr("cairn resume run")));
  expect_all_saved("run");
}

TEST_F(Mishaps, AHangUpSavesUnlessItWasIgnoredAtTheStart) {
  const auto usual = std::signal(SIGHUP, SIG_DFL);
  Process process(train_command("run", endless()), folder_.path());
  std::signal(SIGHUP, SIG_IGN);
  Process detached(train_command("detached", longer()), folder_.path());
  std::signal(SIGHUP, usual);
  wait_for_iteration(detached, "detached", 1);
  detached.signal(SIGHUP);
  wait_for_iteration(process, "run", 2);
  process.signal(SIGHUP);
  EXPECT_EQ(process.wait().status, 128 + SIGHUP);
  EXPECT_THAT(process.err(), HasSubstr("cairn resume run"));
  expect_all_saved("run");
  EXPECT_EQ(detached.wait().status, 0);
}

TEST_F(Mishaps, TrainingGoesOnWhileTheDiskIsFull) {
  const Arguments job = longer() + settings({"checkpoint.every=8"});
  train("whole", job);
  Process process(train_command("run", job), folder_.path());
  wait_for_iteration(process, "run", 1);
  limit_files(process, fs::file_size(folder_ / "run/metrics.jsonl") + 100);  // in the middle of a line
  sleep(2);
  limit_files(process, RLIM_INFINITY);
  ASSERT_EQ(process.wait().status, 0) << process.err();
  EXPECT_THAT(process.err(), Not(HasSubstr("warning")));
  expect_same_result("run", "whole");
}

TEST_F(Mishaps, ADiskThatCannotHoldTheRunIsRefused) {
  train("run", settings({"solver.iterations=1"}));
  const auto checkpoint = fs::file_size(checkpoints("run")[0]);
  const auto model = fs::file_size(folder_ / "run/model.safetensors");
  const Replica replica(detection_job(load_config(folder_ / "run/config.yaml")));
  // A new checkpoint is written before the old one goes.
  const auto needed = static_cast<double>(2 * checkpoint + model);
  EXPECT_THROW(require_disk(replica, {folder_ / "new"}, static_cast<std::uintmax_t>(0.98 * needed)), InputError);
  EXPECT_NO_THROW(require_disk(replica, {folder_ / "new"}, static_cast<std::uintmax_t>(1.02 * needed)));
}

TEST_F(Mishaps, ASecondInterruptEndsAHang) {
  Process process(train_command("run", {"--inject", "hang:backbone.fpn_output3@3"}), folder_.path());
  wait_for_iteration(process, "run", 1);
  sleep(2);
  const std::vector<pid_t> workers = workers_of(process);
  process.signal(SIGINT);
  sleep(1.5);
  EXPECT_TRUE(process.running());
  EXPECT_THAT(process.err(), HasSubstr("Press Ctrl-C again"));
  process.signal(SIGINT);
  EXPECT_EQ(process.wait().status, 128 + SIGINT);
  EXPECT_THAT(process.err(), HasSubstr("cairn resume run"));
  expect_gone(workers);
}

TEST_F(Mishaps, AnUnfinishedRunWithoutItsCheckpointsIsNotStartedAgain) {
  Process process(train_command("run", endless()), folder_.path());
  wait_for_iteration(process, "run", 2);
  process.signal(SIGTERM);
  process.wait();
  const std::string log = read_file(folder_ / "run/metrics.jsonl");
  fs::remove_all(folder_ / "run/checkpoints");
  EXPECT_THAT(train("run", endless(), 2).err, HasSubstr("has lost its checkpoints"));
  EXPECT_EQ(read_file(folder_ / "run/metrics.jsonl"), log);
}

TEST_F(Mishaps, TheBestModelIsScoredAgainOnOtherValidationData) {
  const Arguments job = with_validation() + settings({"validate.every=2", "solver.iterations=4"});
  train("run", job);
  // An old score that no model reaches on the new data.
  std::string log;
  for (const int iteration : {1, 2, 4})
    log += fmt::format(R"({{"iteration":{},"box":{{"AP":1.0}}}}{})", iteration, '\n');
  folder_.write("run/validation.jsonl", log);
  write_data("other.json", {{}, {{90, 70}, 3}});
  const Arguments other = settings({"data.val={annotations: other.json, images: .}"});
  cairn(Arguments{"resume", "run"} + other);

  const json scores = json::parse(cairn(Arguments{"eval", "run/best.safetensors", "--json"} + other).out);
  ASSERT_EQ(lines("run/rescored.jsonl").size(), 1U);
  EXPECT_EQ(lines("run/rescored.jsonl")[0]["score"], scores["box"]["AP"]);
  // Against the old scores, validations without a gain have passed already.
  cairn({"resume", "run", "--set", "solver.iterations=5", "--set", "validate.patience=1"});
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 5U);
}

}  // namespace
}  // namespace cairn::test
