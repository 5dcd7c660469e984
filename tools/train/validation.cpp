#include "tools/train/validation.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "data/prefetcher.h"
#include "tools/config/heads.h"

namespace cairn {
namespace {

struct Interrupted {};

nlohmann::ordered_json packed(const Detection& detection) {
  const Rect& box = detection.box;
  nlohmann::ordered_json fields{detection.image, detection.label, detection.score, box.x0, box.y0, box.x1, box.y1};
  fields.push_back(detection.mask ? encode_counts(detection.mask->counts) : "");
  fields.push_back(detection.iuv);
  for (const auto& [x, y, score] : detection.keypoints) fields.push_back({x, y, score});
  return fields;
}

Detection unpacked(const nlohmann::ordered_json& fields, const Dataset& dataset) {
  Detection detection{fields[0], fields[1], fields[2], {fields[3], fields[4], fields[5], fields[6]}};
  if (const std::string counts = fields[7]; !counts.empty()) {
    detection.mask = Rle{dataset.images[detection.image].size, decode_counts(counts)};
  }
  detection.iuv = fields[8];
  for (std::size_t at = 9; at < fields.size(); ++at)
    detection.keypoints.push_back({fields[at][0], fields[at][1], fields[at][2]});
  return detection;
}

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
  using Json = nlohmann::ordered_json;
  const Dataset& dataset = *job_.val;
  std::vector<int> share;
  for (int image = job_.seat.rank; image < std::ssize(dataset.images); image += job_.seat.ranks) share.push_back(image);

  // The first rank keeps its own detections as they are.
  Json own = Json::array();
  std::vector<Detection> detections;
  try {
    const double loss = job_.val_loader ? sum_losses(iteration, share) : 0;
    detections = detect(iteration, share);
    own.push_back(loss);
    if (job_.seat.rank != 0) std::ranges::transform(detections, std::back_inserter(own), packed);
  } catch (const Interrupted&) {  // `own` stays empty
  }

  runner_.trail().beat(Activity::waiting);
  const std::vector<std::string> ranks = collective_.all_gather(own.dump());
  if (std::ranges::count(ranks, "[]") != 0) return {};
  Validation validation;
  if (job_.seat.rank != 0) return validation;

  runner_.trail().beat(Activity::scoring);
  double loss = 0;
  for (const std::string& text : ranks) {
    const Json items = Json::parse(text);
    loss += items[0].is_number() ? items[0].get<double>() : NAN;
    for (std::size_t item = 1; item < items.size(); ++item) detections.push_back(unpacked(items[item], dataset));
  }
  if (job_.val_loader) validation.loss = loss / static_cast<double>(dataset.images.size());
  std::ranges::stable_sort(detections, {}, &Detection::image);
  validation.scores = score(dataset, detections, score_options(job_.config.model));
  validation.detections = std::move(detections);
  return validation;
}

}  // namespace cairn
