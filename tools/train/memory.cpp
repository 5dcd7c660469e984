#include "tools/train/memory.h"

#include "engine/cuda/health.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "tools/train/checkpoint.h"

namespace cairn {
namespace {

std::size_t arena_bytes(const Job& job, const Plan& step) {
  return std::max({step.bytes, job.losses.plan.bytes, job.detection.plan.bytes});
}

std::size_t needed_bytes(const Job& job, const Plan& step, int parts) {
  const ParameterLayout layout(job.step.parameters);
  const int moments = job.config.solver.optimizer == Optimizer::adamw ? 2 : 1;
  Index floats = layout.size() + (moments + (parts > 1 ? 2 : 1)) * layout.trained_size();
  // On a CPU, a checkpoint's copy and the model's on their way to the disk come from the same memory.
  if (job.device->target() != Target::cuda) floats += 2 * layout.size() + moments * layout.trained_size();
  return arena_bytes(job, step) + floats * sizeof(float);
}

std::string mebibytes(std::size_t bytes) { return fmt::format("{} MiB", bytes >> 20); }

}  // namespace

std::size_t needed_bytes(const Job& job) { return needed_bytes(job, job.step.plan, job.parts); }

void require_memory(const Job& job, std::size_t free) {
  if (needed_bytes(job) <= free) return;
  const int share = job.config.solver.batch / job.seat.ranks;
  std::string remedy;
  std::size_t least = needed_bytes(job);
  for (int parts = job.parts + 1; parts <= share && remedy.empty(); ++parts) {
    if (share % parts != 0) continue;
    least = needed_bytes(job, job.plan_step(parts).plan, parts);
    if (least > free) continue;
    remedy = fmt::format(
        "It would fit in {} with --set solver.accumulate={}, which keeps the batch, or with "
        "--set solver.batch={} --set solver.accumulate=1.",
        mebibytes(least), parts, share / parts * job.seat.ranks);
  }
  if (remedy.empty()) {
    remedy = fmt::format(
        "Even one image at a time needs {}: free some memory, or lower input.short_side, "
        "input.max_side or model.backbone.depth.",
        mebibytes(least));
  }
  reject("this run needs {} on {}, and {} are free\n{}{}", mebibytes(needed_bytes(job)), job.device->name(),
         mebibytes(free), job.device->target() == Target::cuda ? card_health() + "\n" : "", remedy);
}

void require_disk(const Job& job, const RunFolder& folder, std::uintmax_t free) {
  const ParameterLayout layout(job.step.parameters);
  const int moments = job.config.solver.optimizer == Optimizer::adamw ? 2 : 1;
  const Index model = layout.size() * static_cast<Index>(sizeof(float));
  const Index checkpoint = model + moments * layout.trained_size() * static_cast<Index>(sizeof(float));
  // A file is written whole before the one that it replaces goes.
  const Index models = model * (!fs::exists(folder.model()) + (job.val && !fs::exists(folder.best())));
  const auto needed = [&](Index kept) -> std::size_t {
    return models + checkpoint * std::max<Index>(kept + 1 - std::ssize(list_checkpoints(folder.checkpoints())), 1);
  };
  if (needed(1) > free) {
    reject("{} has {} free, and this run needs {} for its checkpoints and models", folder.path.string(),
           mebibytes(free), mebibytes(needed(1)));
  }
  if (needed(job.config.checkpoint.keep) > free) {
    say(fmt::format("warning: {} has {} free, and {} checkpoints need {}: lower checkpoint.keep", folder.path.string(),
                    mebibytes(free), job.config.checkpoint.keep, mebibytes(needed(job.config.checkpoint.keep))));
  }
}

TrainingMemory::TrainingMemory(const Job& job, Position* heartbeat)
    : store(*job.device, arena_bytes(job, job.step.plan), heartbeat),
      weights(store, ParameterLayout(job.step.parameters)),
      has_second_moment(job.config.solver.optimizer == Optimizer::adamw) {
  const std::size_t trained = weights.layout().trained_size() * sizeof(float);
  weights.allocate_gradients();
  store.allocate(kMomentum, trained);
  if (has_second_moment) store.allocate(kSecondMoment, trained);
  if (job.parts > 1) store.allocate(kGradientSum, trained);
}

}  // namespace cairn
