#include "tools/train/validation.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <nlohmann/json.hpp>

#include "engine/io/console.h"
#include "engine/io/prefetcher.h"
#include "tools/config/heads.h"
#include "tools/detection/shares.h"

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
    if (runner_.heartbeat().stop != 0) throw Interrupted{};
    const RunName name{iteration, Stage::losses, step};
    runner_.heartbeat().show_images(name, image_paths(*job_.val, job_.val_loader->images(step, 0)));
    runner_.heartbeat().beat(Activity::loading);
    const Batch batch = batches.next();
    runner_.heartbeat().beat(Activity::computing);
    Program& program = losses_.at(shape_of(batch));
    write_batch(program, batch, 0, step);
    runner_.run(program, name);
    if (const auto record = program.store().fault()) {
      throw FaultNoticed({kind_of(*record), job_.seat.rank, name, record->node}, describe(*record));
    }
    for (const Loss& loss : program.graph().losses) sum += program.read(loss.value)[0];
  }
  return sum;
}

std::vector<Detection> Validator::detect(int iteration, const std::vector<int>& share) {
  const std::vector<std::string> paths = image_paths(*job_.val, share);
  std::size_t next = 0;
  RunName name;
  const auto await_image = [&] {
    if (next < share.size()) runner_.heartbeat().show_images({iteration, Stage::detection, share[next]}, {paths[next]});
    runner_.heartbeat().beat(Activity::loading);
  };
  detector_.run = [&](Program& program) {
    if (runner_.heartbeat().stop != 0) throw Interrupted{};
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
    runner_.heartbeat().show_images(name, {paths[next - 1]});
    throw FaultNoticed({kind_of(fault.record), job_.seat.rank, name, fault.record.node}, describe(fault.record));
  }
}

// What each rank tells the others.
struct Validator::Share {
  bool interrupted = false;
  double loss = 0;  // summed over its images
  std::size_t images = 0;
  Damages damages;
  std::optional<FaultKind> failure;
  std::string finding;
};

Validator::Share Validator::examine_share(int iteration, Validation& validation) {
  constexpr int kMostTries = 10;
  const Dataset& dataset = *job_.val;
  std::vector<int> images = share_of(dataset, job_.seat.rank, job_.seat.ranks);
  std::vector<int> steps = job_.val_loader ? images : std::vector<int>{};  // of that loader, which shuffles
  Share share;
  for (int tries = 1;; ++tries) {
    // An image is left out from the next iteration, as this one may have trained on it. After a failure, reading each
    // image waits for the storage and finds those that are damaged.
    const auto is_left_out = [&](int image) {
      const ImageRecord& record = dataset.images[image];
      if (tries > 1) {
        runner_.heartbeat().show_images({iteration, Stage::detection}, {record.path});
        runner_.heartbeat().beat(Activity::loading);
        job_.reader->patiently([&] { job_.reader->read(record, iteration + 1, share.damages); });
      }
      return job_.reader->is_left_out(record, iteration + 1, share.damages);
    };
    try {
      std::erase_if(images, is_left_out);
      std::erase_if(steps, [&](int step) { return is_left_out(job_.val_loader->images(step, 0)[0]); });
    } catch (const InputError& error) {
      return {.failure = kind_of(error), .finding = error.what()};
    }
    try {
      share.loss = sum_losses(iteration, steps);
      share.images = steps.size();
      validation.detections = detect(iteration, images);
      return share;
    } catch (const Interrupted&) {
      return {.interrupted = true};
    } catch (const InputError&) {
      if (tries == kMostTries) throw;
    }
  }
}

Scores Validator::score_without(const Damages& damages, int iteration, const std::vector<Detection>& detections) const {
  std::optional<Dataset> rest;
  for (const auto& [index, image] : std::views::enumerate(job_.val->images)) {
    if (!job_.reader->is_left_out(image, iteration + 1, damages)) continue;
    if (!rest) rest = *job_.val;
    rest->images[index].objects.clear();
  }
  return score(rest ? *rest : *job_.val, detections, score_options(job_.config));
}

std::optional<Validation> Validator::run(int iteration) {
  using Json = nlohmann::ordered_json;
  const bool first = job_.seat.rank == 0;
  Validation validation;
  const Share own = examine_share(iteration, validation);
  Json told{{"interrupted", own.interrupted}, {"loss", own.loss}, {"images", own.images}, {"damages", own.damages}};
  if (own.failure) told["failure"] = {*own.failure, own.finding, job_.seat.rank};

  runner_.heartbeat().beat(Activity::waiting);
  double loss = 0;
  double images = 0;
  bool interrupted = false;
  for (const std::string& text : collective_.all_gather(json_line(told))) {
    const Json share = Json::parse(text);
    if (share.contains("failure")) {
      const Json& failure = share["failure"];
      return Validation{.unreadable =
                            FaultNoticed({failure[0], failure[2], {iteration, Stage::detection}}, failure[1])};
    }
    interrupted |= share["interrupted"].get<bool>();
    loss += share["loss"].is_number() ? share["loss"].get<double>() : NAN;
    images += share["images"].get<double>();
    validation.damages.append_range(share["damages"].get<Damages>());
  }
  if (interrupted) return {};
  const std::vector<std::string> found = collective_.all_gather(first ? "[]" : pack_detections(validation.detections));
  if (!first) return validation;

  runner_.heartbeat().beat(Activity::scoring);
  if (images > 0) validation.loss = loss / images;
  for (const std::string& packed : found) merge_detections(validation.detections, packed, *job_.val);
  validation.scores = score_without(validation.damages, iteration, validation.detections);
  return validation;
}

}  // namespace cairn
