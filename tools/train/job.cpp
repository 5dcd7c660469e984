#include "tools/train/job.h"

#include "data/formats/format.h"
#include "data/keypoints.h"
#include "engine/cpu/device.h"
#include "engine/io/error.h"
#include "tools/config/heads.h"

namespace cairn {
namespace {

// Lists what is wrong with both sets at once.
void load_datasets(Job& job, const Damages& damages) {
  DataOptions data = job.config.data;
  for (std::vector<Source>* sources : {&data.train, &data.val}) {
    for (Source& source : *sources) {
      for (const DamagedImage& damage : damages)
        source.remembered[(data.root / damage.image).lexically_normal()] = damage.size;
    }
  }
  std::string errors;
  try {
    job.train = load_dataset(data.train, data.classes);
  } catch (const InputError& error) {
    errors = error.what();
  }
  try {
    if (!data.val.empty()) job.val = load_dataset(data.val, errors.empty() ? job.train.classes : data.classes);
  } catch (const InputError& error) {
    if (errors != error.what()) errors += fmt::format("{}{}", errors.empty() ? "" : "\n", error.what());
  }
  if (errors.empty()) return;
  for (const Problem& problem : (job.val ? *job.val : job.train).problems) errors += "\nleft out: " + describe(problem);
  throw InputError(errors);
}

}  // namespace

int parts_per_rank(const SolverOptions& solver, const Seat& seat) {
  const int unit = seat.ranks * (seat.ranks == seat.first_ranks ? solver.accumulate : 1);
  if (solver.batch % unit != 0) {
    const int below = solver.batch / unit * unit;
    reject("solver.batch: {} images do not divide among {} ranks with solver.accumulate {}. The nearest that do: {}{}",
           solver.batch, seat.ranks, unit / seat.ranks, below == 0 ? "" : fmt::format("{} and ", below), below + unit);
  }
  const int share = solver.batch / seat.ranks;
  int parts = std::min(share, static_cast<int>(ceil_div(solver.accumulate * seat.first_ranks, seat.ranks)));
  while (share % parts != 0) ++parts;
  return parts;
}

Job::Job(Config given, const Seat& place, const Damages& damages)
    : seat(place),
      config(std::move(given)),
      parts(parts_per_rank(config.solver, seat)),
      device(seat.open({config.device, seat.threads, seat.card})) {
  seat.threads = use_threads(seat.threads);
  if (seat.loader_threads == 0) {
    seat.loader_threads = device->target() == Target::cuda ? std::min(seat.threads, 16) : 1 + seat.threads / 8;
  }
  const int part_size = config.solver.batch / (seat.ranks * parts);
  resolve_for_device(config, *device, part_size);
  load_datasets(*this, damages);
  fingerprint = cairn::fingerprint(train);

  reader.emplace(config, train.images.size() + (val ? val->images.size() : 0));
  resolve_heads(config, train);
  loader.emplace(train, config.input,
                 with_heads({.seed = config.seed,
                             .batch = config.solver.batch,
                             .part_size = part_size,
                             .skip_empty = config.data.skip_empty},
                            config));
  resolve_for_data(config, train.classes, loader->usable_images());
  step = plan_step(parts);
  if (!val) return;

  detection = plan_inference(config);
  if (config.model.keypoints) complete_skeleton(config.skeleton, *val);  // refuses other keypoints
  if (config.model.mask && !val->has_masks) return;
  InputOptions plain = config.input;
  plain.short_side = {plain.test_short_side};
  plain.flip = 0;
  plain.augment = {};
  val_loader.emplace(*val, plain, with_heads({}, config));
  losses = plan_losses(config, val_loader->limits());
}

Blueprint Job::plan_step(int parts_of_rank) const {
  Config divided = config;
  divided.solver.accumulate = seat.ranks * parts_of_rank;
  return plan_training(divided, loader->limits());
}

std::vector<std::string> image_paths(const Dataset& dataset, const std::vector<int>& images) {
  std::vector<std::string> paths(images.size());
  std::ranges::transform(images, paths.begin(), [&](int image) { return dataset.images[image].path.string(); });
  return paths;
}

}  // namespace cairn
