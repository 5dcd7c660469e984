#include "engine/train/replica.h"

#include "engine/cpu/device.h"
#include "engine/train/storage.h"

namespace cairn {
namespace {

std::unique_ptr<Device> open_for(Job& job) {
  Rank& rank = job.rank;
  std::unique_ptr<Device> device = job.open({job.options.device, rank.threads, rank.gpu});
  rank.threads = use_threads(rank.threads);
  if (rank.loader_threads == 0) {
    rank.loader_threads = device->target() == Target::cuda ? std::min(rank.threads, 16) : 1 + rank.threads / 8;
  }
  return device;
}

int micro_batch_size(const Job& job) { return job.options.batch / (job.rank.world_size * micro_batches_of(job)); }

}  // namespace

int micro_batches_of(const Job& job) {
  const int batch = job.options.batch;
  const int ranks = job.rank.world_size;
  const int unit = ranks * (ranks == job.rank.first_world_size ? job.options.accumulate : 1);
  if (batch % unit != 0) {
    const int below = batch / unit * unit;
    reject("solver.batch: {} {} do not divide among {} ranks with solver.accumulate {}. The nearest that do: {}{}",
           batch, job.wording.items, ranks, unit / ranks, below == 0 ? "" : fmt::format("{} and ", below),
           below + unit);
  }
  const int share = batch / ranks;
  int count = std::min(share, static_cast<int>(ceil_div(job.options.accumulate * job.rank.first_world_size, ranks)));
  while (share % count != 0) ++count;
  return count;
}

Replica::Replica(Job given, const Damages& damages)
    : job(std::move(given)),
      micro_batches(micro_batches_of(job)),
      device(open_for(job)),
      task(job.make_task({*device, job.rank, micro_batch_size(job), job.folder, damages})),
      left_out(task->spec.data.root, task->spec.data.items, storage_patience(job.options.watchdog.seconds)),
      step(task->plan_step(micro_batch_size(job))) {}

}  // namespace cairn
