#include "tools/train/commands.h"

#include <thread>

#include "engine/cpu/limits.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "tools/detection/initial_weights.h"
#include "tools/train/hosts.h"
#include "tools/train/resume.h"
#include "tools/train/supervisor.h"

namespace cairn {
namespace {

// A run keeps its ranks and threads unless it is told otherwise, as the same sums then give the same bits.
Seat choose_seat(const std::optional<Seat>& launched, const TrainOptions& options, const Machine& before, int cards) {
  Seat seat = launched.value_or(Seat{});
  if (!launched) {
    const int usual = before.ranks != 0 ? before.ranks : std::max(cards, 1);
    seat.ranks_on_host = seat.ranks = options.ranks != 0 ? options.ranks : cards != 0 ? std::min(usual, cards) : usual;
    if (cards != 0 && seat.ranks > cards) reject("--ranks is {}, but {} GPUs are visible", seat.ranks, cards);
  }
  seat.first_ranks = before.first_ranks != 0 ? before.first_ranks : seat.ranks;
  seat.loader_threads = options.loader_threads;

  // A launcher may have given each rank cores of its own.
  const int cores = launched ? static_cast<int>(std::thread::hardware_concurrency()) : usable_cores();
  seat.threads = std::clamp(cores / seat.ranks_on_host, 1, usable_cores());
  if (before.ranks == seat.ranks && before.threads != 0) seat.threads = before.threads;
  if (options.threads != 0) seat.threads = options.threads;
  return seat;
}

int start(Purpose purpose, Config config, const RunFolder& folder, const TrainOptions& options,
          std::optional<Inspection> inspection = {}) {
  check_trainable(config);
  if (purpose == Purpose::train) {
    fit_input_to_backbone(config, folder.has_begun() ? std::optional(load_config(folder.config())) : std::nullopt);
  }
  // A shell that a launcher started has a rank's variables too, so --ranks overrules them.
  const std::optional<Seat> launched =
      purpose == Purpose::replay || options.ranks != 0 ? std::nullopt : launched_seat();
  std::optional<RunLock> lock;
  if (purpose != Purpose::replay && (!launched || launched->rank == 0)) lock.emplace(folder);

  const int cards = count_cards(config.device);
  const Seat seat = choose_seat(launched, options, folder.has_begun() ? folder.machine() : Machine{}, cards);
  parts_per_rank(config.solver, seat);
  if (const auto note = launched ? idle_cards(cards) : std::nullopt) say(*note);
  return supervise({.purpose = purpose,
                    .config = std::move(config),
                    .folder = folder,
                    .seat = seat,
                    .cards = cards,
                    .membership = {seat.rank, seat.ranks, seat.ranks == seat.ranks_on_host},
                    .injections = parse_injections(options.injections, seat.ranks),
                    .inspection = inspection,
                    .profile = options.profile,
                    .json = options.json},
                   launched.has_value());
}

}  // namespace

int train(const fs::path& config, const fs::path& run, const TrainOptions& options) {
  return start(Purpose::train, load_config(config, options.settings), {run}, options);
}

int resume(const fs::path& run, const TrainOptions& options) {
  return start(Purpose::resume, config_to_resume({run}, options.settings), {run}, options);
}

int replay(const fs::path& run, int iteration, const TrainOptions& options) {
  const Config config = config_to_replay({run}, options.settings, iteration);
  if (iteration < 1 || iteration > config.solver.iterations.value_or(iteration)) {
    reject("--iteration is {}, but the run has iterations 1 to {}", iteration, config.solver.iterations.value_or(0));
  }
  return start(Purpose::replay, config, {run}, options, Inspection{iteration, {iteration}, true});
}

}  // namespace cairn
