#include "tools/train/validation.h"

#include <algorithm>

#include <fmt/core.h>

#include "data/prefetcher.h"
#include "tools/config/heads.h"
#include "tools/model/shares.h"

namespace cairn {
namespace {

struct Interrupted {};

}  // namespace

Validator::Validator(const Job& job, Store& store, Collective& collective, Runner& runner)
    : job_(job),
      collective_(collective),
      runner_(runner),
      losses_(job.losses, store),
      detector_(job.config, job.detection, store, job.seat.loader_threads) {}

double Validator::sum_losses(int iteration, const std::vector<int>& share) {
  Prefetcher<Batch> batches(std::ssize(share), job_.seat.loader_threads,
                            [&](Index item) { return job_.val_loader->load(share[item], 0); });
  double sum = 0;
  for (const int step : share) {
    if (runner_.trail().stop != 0) throw Interrupted{};
    const RunName name{iteration, Stage::losses, step};
    runner_.trail().show_images(name, image_paths(*job_.val, job_.val_loader->images(step, 0)));
    runner_.trail().beat(Activity::loading);
    const Batch batch = batches.next();
    runner_.trail().beat(Activity::computing);
    auto& entry = losses_.at({batch.width, batch.height});
    write_batch(entry, batch, 0, step);
    runner_.run(entry.program, name);
    if (const auto record = entry.program.store().fault()) {
      throw FaultNoticed({kind_of(*record), job_.seat.rank, name, record->node}, describe(*record));
    }
    for (const Loss& loss : entry.ports.losses) sum += entry.program.read(loss.value)[0];
  }
  return sum;
}

std::vector<Detection> Validator::detect(int iteration, const std::vector<int>& share) {
  const std::vector<std::string> paths = image_paths(*job_.val, share);
  std::size_t next = 0;
  RunName name;
  const auto await_image = [&] {
    if (next < share.size()) runner_.trail().show_images({iteration, Stage::detection, share[next]}, {paths[next]});
    runner_.trail().beat(Activity::loading);
  };
  detector_.run = [&](Program& program) {
    if (runner_.trail().stop != 0) throw Interrupted{};
    name = {iteration, Stage::detection, share[next++]};
    runner_.run(program, name);
    job_.device->synchronize();
    await_image();
  };
  await_image();
  try {
    std::vector<Detection> detections = detector_.detect(std::vector<fs::path>(paths.begin(), paths.end()));
    for (Detection& detection : detections) detection.image = share[detection.image];
    return detections;
  } catch (const InferenceFault& fault) {
    runner_.trail().show_images(name, {paths[next - 1]});
    throw FaultNoticed({kind_of(fault.record), job_.seat.rank, name, fault.record.node}, describe(fault.record));
  }
}

std::optional<Validation> Validator::run(int iteration) {
  const Dataset& dataset = *job_.val;
  const bool first = job_.seat.rank == 0;
  const std::vector<int> share = share_of(dataset, job_.seat.rank, job_.seat.ranks);
  Validation validation;
  std::string own_loss;
  try {
    const double loss = job_.val_loader ? sum_losses(iteration, share) : 0;
    validation.detections = detect(iteration, share);
    own_loss = fmt::format("{}", loss);
  } catch (const Interrupted&) {
    own_loss.clear();  // which tells the other ranks
  }

  runner_.trail().beat(Activity::waiting);
  const std::vector<std::string> losses = collective_.all_gather(own_loss);
  if (std::ranges::count(losses, "") != 0) return {};
  const std::vector<std::string> found = collective_.all_gather(first ? "[]" : pack_detections(validation.detections));
  if (!first) return validation;

  runner_.trail().beat(Activity::scoring);
  double loss = 0;
  for (const std::string& text : losses) loss += std::stod(text);
  if (job_.val_loader) validation.loss = loss / static_cast<double>(dataset.images.size());
  for (const std::string& packed : found) merge_detections(validation.detections, packed, dataset);
  validation.scores = score(dataset, validation.detections, score_options(job_.config));
  return validation;
}

}  // namespace cairn
