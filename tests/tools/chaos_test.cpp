#include <random>

#include "tests/support/mishaps.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

enum class Mishap { signal, kill_worker, kill_all, images_away, images_gone, full_disk, corrupt_image, injection };
constexpr int kMishaps = 8;
constexpr int kIterations = 12;

// A draw is one run, which meets mishaps and is started again until it is finished.
class Chaos : public MishapTest {
 protected:
  int below(int count) { return static_cast<int>(random_() % count); }
  double chance() { return std::uniform_real_distribution()(random_); }

  Arguments injection() {
    constexpr std::array kInjections{"crash:roi_heads.box_head.2.fc1",
                                     "crash:data",
                                     "nan:solver.sgd",
                                     "bounds:roi_heads.rois",
                                     "nan:backbone.fpn_output3",
                                     "hang:backbone.fpn_output3"};
    return {"--inject", fmt::format("{}@{},once,rank={}", kInjections[below(std::size(kInjections))],
                                    1 + below(kIterations), below(ranks_))};
  }

  // Returns the statuses other than 0 that it may end with.
  std::vector<int> strike(Mishap mishap, Process& process) {
    switch (mishap) {
      case Mishap::signal: {
        const int signal = std::array{SIGINT, SIGTERM, SIGHUP}[below(3)];
        process.signal(signal);
        return {128 + signal};
      }
      case Mishap::kill_worker:
        if (const auto workers = workers_of(process); !workers.empty())
          kill(workers[below(std::ssize(workers))], SIGKILL);
        return {};
      case Mishap::kill_all: {
        const std::vector<pid_t> workers = workers_of(process);
        process.signal(SIGKILL);
        expect_gone(workers);
        return {128 + SIGKILL};
      }
      case Mishap::images_away:
      case Mishap::images_gone: {
        const std::string folder = below(2) == 0 ? "photos" : "others";
        unmount(folder);
        mishap == Mishap::images_away ? sleep(chance()) : void(process.wait());
        mount(folder);
        return mishap == Mishap::images_away ? std::vector<int>{} : std::vector{3};
      }
      case Mishap::full_disk:
        limit_files(process, below(2) == 0 ? 1 << 20 : fs::file_size(folder_ / "run/metrics.jsonl") + 100);
        sleep(chance());
        limit_files(process, RLIM_INFINITY);
        return {};
      case Mishap::corrupt_image:
        corrupted_.emplace_back(fmt::format("{}/data-{}.png", below(2) == 0 ? "photos" : "others", below(8)));
        corrupt(corrupted_.back());
        return {};
      case Mishap::injection:
        return {};
    }
    std::unreachable();
  }

  // Returns whether the run is finished.
  bool live_through(Mishap mishap) {
    SCOPED_TRACE(fmt::format("mishap {}", std::to_underlying(mishap)));
    const std::size_t done = lines("run/metrics.jsonl").size();
    Process process(train_command("run", mishap == Mishap::injection ? job_ + injection() : job_), folder_.path());
    wait_for_iteration(process, "run", done + 1 + below(4));
    sleep(0.05 * chance());
    const std::vector<int> allowed = strike(mishap, process);
    const Outcome outcome = process.wait();
    said_ += outcome.err;
    if (outcome.status == 0) return true;
    EXPECT_THAT(allowed, testing::Contains(outcome.status)) << outcome.err;
    if (mishap == Mishap::kill_all) {
      if (const auto files = checkpoints("run"); !files.empty() && below(2) == 0) fs::resize_file(files.back(), 9999);
    } else {
      EXPECT_THAT(outcome.err, HasSubstr("cairn resume run"));
      expect_all_saved("run");
    }
    return false;
  }

  void draw(int seed) {
    SCOPED_TRACE(fmt::format("draw {}", seed));
    random_.seed(1000 * ranks_ + seed);
    // Each kind comes first in turn, on one number of ranks or the other.
    const auto first = static_cast<Mishap>((2 * seed + ranks_ + seed / (kMishaps / 2)) % kMishaps);
    if (!live_through(first) && !live_through(static_cast<Mishap>(below(kMishaps)))) said_ += train("run", job_).err;
    for (const fs::path& image : std::exchange(corrupted_, {})) restore(image);

    const std::vector<json> left_out = lines("run/left_out.jsonl");
    for (const json& line : left_out) EXPECT_THAT(said_, HasSubstr(line["image"]));
    if (left_out.empty()) {
      expect_same_result("run", "whole");
      EXPECT_EQ(lines("run/validation.jsonl"), lines("whole/validation.jsonl"));
      EXPECT_TRUE(read_file(folder_ / "run/best.safetensors") == read_file(folder_ / "whole/best.safetensors"));
    } else {
      expect_a_resume_to_repeat("run");
    }
    said_.clear();
    fs::remove_all(folder_ / "run");
  }

  // 150 draws when thorough.
  void draw_all(int ranks) {
    ranks_ = ranks;
    job_ = with_images_in("photos") + with_images_in("others", "val") + Arguments{"--ranks", std::to_string(ranks)} +
           settings({fmt::format("solver.iterations={}", kIterations), "model.weights=first/model.safetensors",
                     "model.backbone.freeze=5", "validate.every=6", "checkpoint.every=6", "watchdog.seconds=6"});
    std::signal(SIGHUP, SIG_DFL);                       // for the runs to inherit
    train("first", settings({"solver.iterations=1"}));  // a frozen backbone keeps steps and checkpoints small
    train("whole", job_);
    for (int seed = 0; seed < (is_thorough() ? 150 : kMishaps / 2); ++seed) draw(seed);
  }

  int ranks_ = 1;
  Arguments job_;
  std::mt19937 random_;
  std::vector<fs::path> corrupted_;
  std::string said_;
};

TEST_F(Chaos, EveryRunOfOneRankEndsAsAnUndisturbedOne) { draw_all(1); }
TEST_F(Chaos, EveryRunOfTwoRanksEndsAsAnUndisturbedOne) { draw_all(2); }

}  // namespace
}  // namespace cairn::test
