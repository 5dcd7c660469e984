#include "engine/train/memory.h"

#include "engine/cuda/health.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/checkpoint.h"

namespace cairn {
namespace {

std::size_t arena_bytes(const Replica& replica, const Plan& step) {
  std::size_t bytes = step.bytes;
  for (const Blueprint& other : replica.spec.other_graphs) bytes = std::max(bytes, other.plan.bytes);
  return bytes;
}

Index state_size(const Replica& replica, const ParameterLayout& layout) {
  return std::ssize(replica.spec.optimizer->state()) * layout.trained_size();
}

std::size_t needed_bytes(const Replica& replica, const Plan& step, int micro_batches) {
  const ParameterLayout layout(replica.step.parameters);
  Index floats = layout.size() + state_size(replica, layout) + (micro_batches > 1 ? 2 : 1) * layout.trained_size();
  // On a CPU, a checkpoint's copy and the model's on their way to the disk come from the same memory.
  if (replica.device->target() != Target::cuda) floats += 2 * layout.size() + state_size(replica, layout);
  return arena_bytes(replica, step) + floats * sizeof(float);
}

std::string mebibytes(std::size_t bytes) { return fmt::format("{} MiB", bytes >> 20); }

}  // namespace

std::size_t needed_bytes(const Replica& replica) {
  return needed_bytes(replica, replica.step.plan, replica.micro_batches);
}

void require_memory(const Replica& replica, std::size_t free) {
  if (needed_bytes(replica) <= free) return;
  const int share = replica.job.options.batch / replica.rank.world_size;
  std::string remedy;
  std::size_t least = needed_bytes(replica);
  for (int count = replica.micro_batches + 1; count <= share && remedy.empty(); ++count) {
    if (share % count != 0) continue;
    least = needed_bytes(replica, replica.task->plan_step(share / count).plan, count);
    if (least > free) continue;
    remedy = fmt::format(
        "It would fit in {} with --set solver.accumulate={}, which keeps the batch, or with "
        "--set solver.batch={} --set solver.accumulate=1.",
        mebibytes(least), count, share / count * replica.rank.world_size);
  }
  if (remedy.empty()) {
    remedy = fmt::format("Even one at a time, the {} need {}: free some memory, or lower {}.",
                         replica.job.wording.items, mebibytes(least), replica.job.wording.sizes);
  }
  reject("this run needs {} on {}, and {} are free\n{}{}", mebibytes(needed_bytes(replica)), replica.device->name(),
         mebibytes(free), replica.device->target() == Target::cuda ? card_health() + "\n" : "", remedy);
}

void require_disk(const Replica& replica, const RunFolder& folder, std::uintmax_t free) {
  const ParameterLayout layout(replica.step.parameters);
  const Index model = layout.size() * static_cast<Index>(sizeof(float));
  const Index checkpoint = model + state_size(replica, layout) * static_cast<Index>(sizeof(float));
  // A file is written whole before the one that it replaces goes.
  const Index models = model * (!fs::exists(folder.model()) + (replica.spec.validate && !fs::exists(folder.best())));
  const auto needed = [&](Index kept) -> std::size_t {
    return models + checkpoint * std::max<Index>(kept + 1 - std::ssize(list_checkpoints(folder.checkpoints())), 1);
  };
  if (needed(1) > free) {
    reject("{} has {} free, and this run needs {} for its checkpoints and models", folder.path.string(),
           mebibytes(free), mebibytes(needed(1)));
  }
  if (needed(replica.job.options.checkpoint.keep) > free) {
    say(fmt::format("warning: {} has {} free, and {} checkpoints need {}: lower checkpoint.keep", folder.path.string(),
                    mebibytes(free), replica.job.options.checkpoint.keep,
                    mebibytes(needed(replica.job.options.checkpoint.keep))));
  }
}

TrainingMemory::TrainingMemory(const Replica& replica, Position* heartbeat)
    : store(*replica.device, arena_bytes(replica, replica.step.plan), heartbeat),
      weights(store, ParameterLayout(replica.step.parameters)) {
  const std::size_t trained = weights.layout().trained_size() * sizeof(float);
  weights.allocate_gradients();
  for (const std::string& name : replica.spec.optimizer->state()) store.allocate(name, trained);
  if (replica.micro_batches > 1) store.allocate(Optimizer::summed_gradients(replica.micro_batches), trained);
}

}  // namespace cairn
