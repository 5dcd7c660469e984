#include "engine/train/job.h"

#include <algorithm>
#include <thread>

#include "engine/cpu/limits.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/train/hosts.h"
#include "engine/train/replica.h"
#include "engine/train/supervisor.h"

namespace cairn {
namespace {

// A run keeps its ranks and threads unless it is told otherwise, as the same sums then give the same bits.
Rank choose_rank(const std::optional<Rank>& launched, const RunOptions& options, const Machine& before, int gpus) {
  Rank rank = launched.value_or(Rank{});
  if (!launched) {
    const int usual = before.ranks != 0 ? before.ranks : std::max(gpus, 1);
    rank.local_size = rank.world_size = options.ranks != 0 ? options.ranks : gpus != 0 ? std::min(usual, gpus) : usual;
    if (gpus != 0 && rank.world_size > gpus) reject("--ranks is {}, but {} GPUs are visible", rank.world_size, gpus);
  }
  rank.first_world_size = before.first_ranks != 0 ? before.first_ranks : rank.world_size;
  rank.loader_threads = options.loader_threads;

  // A launcher may have given each rank cores of its own.
  const int cores = launched ? static_cast<int>(std::thread::hardware_concurrency()) : usable_cores();
  rank.threads = std::clamp(cores / rank.local_size, 1, usable_cores());
  if (before.ranks == rank.world_size && before.threads != 0) rank.threads = before.threads;
  if (options.threads != 0) rank.threads = options.threads;
  return rank;
}

}  // namespace

int run_job(Job job, const RunOptions& options) {
  // A shell that a launcher started has a rank's variables too, so --ranks overrules them.
  const bool replay = job.purpose == Purpose::replay;
  const std::optional<Rank> launched = replay || options.ranks != 0 ? std::nullopt : launched_rank();
  std::optional<RunLock> lock;
  if (!replay && (!launched || launched->index == 0)) lock.emplace(job.folder);
  job.gpus = count_cards(job.options.device);
  job.rank = choose_rank(launched, options, job.folder.has_begun() ? job.folder.machine() : Machine{}, job.gpus);
  micro_batches_of(job);
  if (const auto note = launched ? idle_gpus(job.gpus) : std::nullopt) say(*note);
  job.injections = parse_injections(options.injections, job.rank.world_size);
  job.launched = launched.has_value();
  job.asked = options;
  return supervise(job);
}

}  // namespace cairn
