#include <algorithm>
#include <future>
#include <system_error>

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "data/draw/sample.h"
#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"
#include "engine/cuda/health.h"
#include "engine/io/error.h"
#include "ops/harness/checks.h"
#include "tools/cli/child.h"
#include "tools/cli/commands.h"
#include "tools/cli/short_training.h"

namespace cairn {
namespace {

// What one device's examination found.
struct Examination {
  std::string device;
  std::string model;  // devices of one model give the same bits
  std::vector<std::uint64_t> hashes;
  std::vector<std::string> failures;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Examination, device, model, hashes, failures)

class Examiner {
 public:
  explicit Examiner(int threads) : threads_(threads) {}

  // Examines a card or, without one, the CPU's strict mode. Each has a process, which a failing card may take with it.
  std::future<Examination> start(std::optional<int> card) const {
    const Examination blank{.device = card ? fmt::format("GPU {}", *card) : "The CPU"};
    const fs::path folder = folder_.path() / blank.device;
    auto answer = in_child([&] { return nlohmann::json(examine(card, folder, blank)).dump(); });
    return std::async(std::launch::deferred, [blank, answer = std::move(answer)]() mutable {
      try {
        return nlohmann::json::parse(answer.get()).get<Examination>();
      } catch (const std::exception& error) {
        Examination lost = blank;
        lost.failures = {error.what()};
        return lost;
      }
    });
  }

 private:
  std::unique_ptr<Device> open(std::optional<int> card, std::uint32_t order) const {
    return card ? open_device({DeviceChoice::cuda, threads_, *card}) : open_strict_cpu(order, threads_);
  }

  Examination examine(std::optional<int> card, const fs::path& folder, Examination found) const {
    std::string stage = "start-up";
    const auto note = [&](const std::vector<std::string>& failures) {
      for (const std::string& failure : failures) found.failures.push_back(fmt::format("{}: {}", stage, failure));
    };
    const auto open_cpu = [&] { return open_device({DeviceChoice::cpu, threads_}); };

    try {
      auto device = open(card, 0);
      found.device = card ? fmt::format("{} ({})", found.device, device->name()) : device->name();
      found.model = card ? gather_cuda_facts(*card).card.value().name : found.device;
      const bool has_bf16 = !card || device->has_fast_bf16();
      const auto cpu = open_cpu();
      for (const selftest::Case* one : selftest::Case::registered()) {
        stage = fmt::format("the op case {}", one->name);
        note(selftest::check_results(one->body, *device, cpu.get()));
      }
      device.reset();

      stage = "the sample data";
      write_sample_data(folder, 0);
      for (const Precision precision : {Precision::fp32, Precision::bf16}) {
        if (precision == Precision::bf16 && !has_bf16) continue;
        stage = fmt::format("training in {}", precision == Precision::bf16 ? "bf16" : "fp32");
        const ShortTraining first = train_briefly(open(card, 1), precision, folder, threads_);
        found.hashes.push_back(first.hash);
        note(disagreements(first, train_briefly(open_cpu(), precision, folder, threads_), precision));
        if (train_briefly(open(card, 2), precision, folder, threads_).hash != first.hash) {
          note({"a second run gives other bits"});
        }
      }
    } catch (const std::exception& error) {
      note({error.what()});
    }
    return found;
  }

  int threads_;
  TemporaryFolder folder_;
};

// Of the cards that passed alone, one fails unless most of its model have its bits. Two that differ both do.
void compare_cards(std::vector<Examination>& cards) {
  std::vector<Examination> sound = cards;
  std::erase_if(sound, [](const Examination& card) { return !card.failures.empty(); });
  for (Examination& card : cards) {
    if (!card.failures.empty()) continue;
    const auto kin = std::ranges::count(sound, card.model, &Examination::model);
    const auto alike = std::ranges::count_if(
        sound, [&](const Examination& other) { return other.model == card.model && other.hashes == card.hashes; });
    if (2 * alike > kin) continue;
    card.failures.push_back(
        fmt::format("training gives other bits than on {} of the {} other GPUs of its model", kin - alike, kin - 1));
  }
}

void print_examinations(const std::vector<Examination>& all) {
  constexpr std::size_t kListedFailures = 20;
  for (const Examination& one : all) {
    if (one.failures.empty()) {
      fmt::print("{} passes: {} op cases and a short training agree with the CPU, and repeat exactly.\n", one.device,
                 selftest::Case::registered().size());
      continue;
    }
    const std::size_t listed = std::min(one.failures.size(), kListedFailures);
    fmt::print("{} FAILS:\n  {}\n", one.device, fmt::join(one.failures.begin(), one.failures.begin() + listed, "\n  "));
    if (listed < one.failures.size()) fmt::print("  and {} more, which --json lists\n", one.failures.size() - listed);
  }
}

}  // namespace

bool selftest_command(const CommonOptions& common) {
  const DeviceChoice choice = parse_config("", "--set", common.settings).device;
  const bool on_gpu = wants_cuda(choice);
  const int cards = count_cards(choice);
  if (on_gpu && cards == 0) require_usable(gather_cuda_facts());
  if (!on_gpu) fmt::print(stderr, "There is no GPU to test, so the CPU imitates one.\n");

  // The cases are tiny, and many threads only slow them down.
  const Examiner examiner(common.threads != 0 ? common.threads : 1);
  std::vector<std::future<Examination>> running(std::max(cards, 1));
  for (int card = 0; card < std::ssize(running); ++card) {
    running[card] = examiner.start(on_gpu ? std::optional(card) : std::nullopt);
  }
  std::vector<Examination> all(running.size());
  std::ranges::transform(running, all.begin(), &std::future<Examination>::get);
  compare_cards(all);

  const bool passed = std::ranges::all_of(all, [](const Examination& one) { return one.failures.empty(); });
  if (common.json) {
    fmt::print("{}\n", nlohmann::json{{"passed", passed}, {"gpus", cards}, {"devices", all}}.dump());
  } else {
    print_examinations(all);
    if (on_gpu && !passed) fmt::print("{}", card_health());
  }
  return passed;
}

}  // namespace cairn
