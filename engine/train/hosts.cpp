#include "engine/train/hosts.h"

#include <fstream>
#include <thread>
#include <utility>

#include <fmt/format.h>

#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/process.h"

namespace cairn {
namespace {

using namespace std::chrono_literals;

constexpr int kQuietTries = 60;

std::optional<int> variable(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? std::nullopt : leading_integer(text);
}

// Whole or not at all, without waiting for the disk.
void put(const fs::path& path, const std::string& text) {
  const fs::path draft = path.string() + ".new";
  std::ofstream(draft) << text;
  std::error_code ignored;  // the first rank may be clearing old ones
  fs::rename(draft, path, ignored);
}

// The names of its variables.
struct Launcher {
  const char *rank, *ranks, *local_rank, *local_ranks;
};

std::optional<Launcher> find_launcher() {
  // The innermost first: torchrun and mpirun may run under Slurm. A batch script itself is no step.
  for (const Launcher& names :
       {Launcher{"RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
        {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", "SLURM_STEP_TASKS_PER_NODE"}}) {
    // srun sets PMI's rank too, but not its place on the host.
    if (!variable(names.local_rank) && names.rank[0] == 'P' && variable("SLURM_LOCALID")) continue;
    if (variable(names.rank) && variable(names.ranks)) return names;
  }
  return {};
}

std::string why_waiting(const Rank& own) {
  const Launcher names = find_launcher().value();
  return fmt::format("{} and {} make this rank {} of {}. If no launcher starts the others, give --ranks.", names.rank,
                     names.ranks, own.index, own.world_size);
}

}  // namespace

std::optional<Rank> launched_rank() {
  const std::optional<Launcher> names = find_launcher();
  if (!names) return {};
  const int rank = *variable(names->rank);
  const int ranks = *variable(names->ranks);
  if (rank < 0 || rank >= ranks) reject("{} is {}, but {} is {}", names->rank, rank, names->ranks, ranks);
  if (ranks == 1) return {};
  return Rank{.index = rank,
              .world_size = ranks,
              .local_size = std::max(variable(names->local_ranks).value_or(1), 1),
              .gpu = variable(names->local_rank).value_or(0)};
}

std::optional<std::string> idle_gpus(int gpus) {
  const Launcher names = find_launcher().value();
  const std::optional<int> place = variable(names.local_rank);
  const int used = place ? variable(names.local_ranks).value_or(gpus) : 1;
  if (place.value_or(0) != 0 || used >= gpus) return {};
  return fmt::format(
      "warning: this host uses {} of its {} GPUs, as a rank takes one and {}. Start one for each GPU, as `torchrun "
      "--no-python --nproc-per-node=gpu` and `srun --ntasks-per-node={}` do.",
      used, gpus,
      place ? fmt::format("{} is {}", names.local_ranks, used) : fmt::format("{} is not set", names.local_rank), gpus);
}

// Each rank offers a token, and the first rank answers in a folder named after its own. Files that an earlier job left
// have other tokens.
Hosts::Hosts(const fs::path& rendezvous, const Rank& own, double patience) : own_(own) {
  const std::string token = random_token();
  const auto offer = [&](int rank) { return rendezvous / fmt::format("offer-{}", rank); };
  std::error_code ignored;
  if (own.index == 0) {
    fs::remove_all(rendezvous, ignored);
    fs::create_directories(folder_ = rendezvous / token);
  }

  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(std::max(patience, 30.0));
  for (int tries = 0;; ++tries, std::this_thread::sleep_for(50ms)) {
    std::vector<int> missing;
    if (folder_.empty()) {
      put(offer(own.index), token);
      for (const auto& entry : fs::directory_iterator(rendezvous, ignored)) {
        if (fs::exists(entry.path() / token, ignored)) folder_ = entry.path();
      }
      missing = {0};
    } else {
      publish(true);
      for (int rank = 0; rank < own.world_size; ++rank) {
        if (fs::exists(status_file(rank))) continue;
        missing.push_back(rank);
        const std::string offered = fs::path(first_word(offer(rank))).filename();
        if (own.index == 0 && !offered.empty()) std::ofstream(folder_ / offered).flush();
      }
    }
    if (missing.empty() || stop_signal() != 0) return;
    // The first rank speaks for all, unless it is the one that is missing.
    if (own.index == 0 ? tries == 0 : tries == kQuietTries && folder_.empty()) {
      say(fmt::format("Waiting for rank {} in {}. {}", fmt::join(missing, ", "), rendezvous.string(),
                      why_waiting(own)));
    }
    if (std::chrono::steady_clock::now() > deadline) {
      reject("rank {} did not meet rank {} in {}: all ranks must start, and see that folder\n{}", own.index,
             fmt::join(missing, ", "), rendezvous.string(), why_waiting(own));
    }
  }
}

fs::path Hosts::status_file(int rank) const { return folder_ / fmt::format("rank-{}", rank); }

void Hosts::publish(bool busy) { put(status_file(own_.index), fmt::format("{} {:d}", ++beats_, busy)); }

bool Hosts::look() {
  bool any_busy = false;
  for (int rank = 0; rank < own_.world_size; ++rank) {
    int beats = 0;
    bool busy = false;
    if (rank == own_.index || !(std::ifstream(status_file(rank)) >> beats >> busy)) continue;
    any_busy |= std::exchange(seen_[rank], beats) != beats && busy;
  }
  return any_busy;
}

std::vector<int> Hosts::silent_ranks() {
  look();
  const std::map<int, int> before = seen_;
  for (int tick = 0; tick < 8 && !ending(); ++tick) {
    publish(false);
    std::this_thread::sleep_for(250ms);
  }
  look();
  std::vector<int> silent;
  for (const auto& [rank, beats] : before) {
    if (seen_[rank] == beats) silent.push_back(rank);
  }
  return silent;
}

bool Hosts::claim_ending(int status) const {
  // A link is made whole or not at all, on NFS too. Where the folder is out of reach, each rank reports.
  std::error_code error;
  fs::create_symlink(std::to_string(status), folder_ / "ending", error);
  return error != std::errc::file_exists;
}

std::optional<int> Hosts::ending() const {
  std::error_code error;
  const fs::path status = fs::read_symlink(folder_ / "ending", error);
  return leading_integer(status.native());
}

}  // namespace cairn
