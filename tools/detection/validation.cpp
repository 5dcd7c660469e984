#include <cmath>
#include <ranges>

#include <nlohmann/json.hpp>

#include "engine/io/console.h"
#include "engine/io/prefetcher.h"
#include "tools/detection/detector.h"
#include "tools/detection/saved_detections.h"
#include "tools/detection/shares.h"
#include "tools/detection/task.h"

namespace cairn {
namespace {

struct Interrupted {};

// What each rank tells the others.
struct Share {
  bool interrupted = false;
  double loss = 0;  // summed over its images
  std::size_t images = 0;
  Damages damages;
  std::optional<FaultKind> failure;
  std::string finding;
};

// The ranks take turns with the images.
class DetectionValidator {
 public:
  DetectionValidator(const Replica& replica, Store& store, Collective& collective, Runner& runner)
      : replica_(replica),
        collective_(collective),
        runner_(runner),
        losses_(task_.losses, store),
        detector_(task_.config, task_.inference, store, replica.rank.loader_threads) {}

  std::optional<Validation> run(int iteration) {
    using Json = nlohmann::ordered_json;
    const bool first = replica_.rank.index == 0;
    Validation validation;
    std::vector<Detection> detections;
    const Share own = examine_share(iteration, detections);
    Json told{{"interrupted", own.interrupted}, {"loss", own.loss}, {"images", own.images}, {"damages", own.damages}};
    if (own.failure) told["failure"] = {*own.failure, own.finding, replica_.rank.index};

    runner_.heartbeat().beat(Activity::waiting);
    double loss = 0;
    double images = 0;
    bool interrupted = false;
    for (const std::string& text : collective_.all_gather(json_line(told))) {
      const Json share = Json::parse(text);
      if (share.contains("failure")) {
        const Json& failure = share["failure"];
        return Validation{.unreadable =
                              FaultNoticed({failure[0], failure[2], {iteration, Stage::inference}}, failure[1])};
      }
      interrupted |= share["interrupted"].get<bool>();
      loss += share["loss"].is_number() ? share["loss"].get<double>() : NAN;
      images += share["images"].get<double>();
      validation.damages.append_range(share["damages"].get<Damages>());
    }
    if (interrupted) return {};
    const std::vector<std::string> found = collective_.all_gather(first ? "[]" : pack_detections(detections));
    if (!first) return validation;

    runner_.heartbeat().beat(Activity::scoring);
    if (images > 0) validation.loss = loss / images;
    for (const std::string& packed : found) merge_detections(detections, packed, *task_.val);
    const Scores scores = score_without(validation.damages, iteration, detections);
    validation.scores = json_line(to_json(scores));
    validation.table = to_table(scores);
    validation.save = [this, iteration, detections = std::move(detections)] {
      save_detections(replica_.job.folder.path / kDetectionsFile, *task_.val, iteration, detections);
    };
    if (scores.images_over_limit > 0) {
      validation.note =
          fmt::format("note: {} images have more objects than model.detections.limit, so not all of them can be found",
                      scores.images_over_limit);
    }
    return validation;
  }

 private:
  double sum_losses(int iteration, const std::vector<int>& share) {
    Prefetcher<Batch> batches(std::ssize(share), replica_.rank.loader_threads,
                              [&](Index item) { return task_.val_loader->load(share[item], 0); });
    double sum = 0;
    for (const int step : share) {
      if (runner_.heartbeat().stop != 0) throw Interrupted{};
      const RunName name{iteration, Stage::validation, step};
      runner_.heartbeat().show_items(name, image_paths(*task_.val, task_.val_loader->images(step, 0)));
      runner_.heartbeat().beat(Activity::loading);
      const Batch batch = batches.next();
      runner_.heartbeat().beat(Activity::computing);
      Program& program = losses_.at(shape_of(batch));
      write_batch(program, task_.config, batch, 0, step);
      runner_.run(program, name);
      if (const auto record = program.store().fault()) {
        throw FaultNoticed({kind_of(*record), replica_.rank.index, name, record->node}, describe(*record));
      }
      for (const Loss& loss : program.graph().losses) sum += program.read(loss.value)[0];
    }
    return sum;
  }

  std::vector<Detection> detect(int iteration, const std::vector<int>& share) {
    const std::vector<std::string> paths = image_paths(*task_.val, share);
    std::size_t next = 0;
    RunName name;
    const auto await_image = [&] {
      if (next < share.size())
        runner_.heartbeat().show_items({iteration, Stage::inference, share[next]}, {paths[next]});
      runner_.heartbeat().beat(Activity::loading);
    };
    detector_.run = [&](Program& program) {
      if (runner_.heartbeat().stop != 0) throw Interrupted{};
      name = {iteration, Stage::inference, share[next++]};
      runner_.run(program, name);
      replica_.device->synchronize();
      await_image();
    };
    await_image();
    try {
      std::vector<Detection> detections = detector_.detect(std::vector<fs::path>(paths.begin(), paths.end()));
      for (Detection& detection : detections) detection.image = share[detection.image];
      return detections;
    } catch (const InferenceFault& fault) {
      runner_.heartbeat().show_items(name, {paths[next - 1]});
      throw FaultNoticed({kind_of(fault.record), replica_.rank.index, name, fault.record.node}, describe(fault.record));
    }
  }

  Share examine_share(int iteration, std::vector<Detection>& detections) {
    constexpr int kMostTries = 10;
    const Dataset& dataset = *task_.val;
    std::vector<int> images = share_of(dataset, replica_.rank.index, replica_.rank.world_size);
    std::vector<int> steps = task_.val_loader ? images : std::vector<int>{};  // of that loader, which shuffles
    Share share;
    for (int tries = 1;; ++tries) {
      // An image is left out from the next iteration, as this one may have trained on it. After a failure, reading each
      // image waits for the storage and finds those that are damaged.
      const auto is_left_out = [&](int image) {
        const ImageRecord& record = dataset.images[image];
        if (tries > 1) {
          runner_.heartbeat().show_items({iteration, Stage::inference}, {record.path});
          runner_.heartbeat().beat(Activity::loading);
          replica_.left_out.patiently(
              [&] { task_.read(record, replica_.left_out.reader(iteration + 1, share.damages)); });
        }
        return replica_.left_out.contains(record.path, iteration + 1, share.damages);
      };
      try {
        std::erase_if(images, is_left_out);
        std::erase_if(steps, [&](int step) { return is_left_out(task_.val_loader->images(step, 0)[0]); });
      } catch (const InputError& error) {
        return {.failure = kind_of(error), .finding = error.what()};
      }
      try {
        share.loss = sum_losses(iteration, steps);
        share.images = steps.size();
        detections = detect(iteration, images);
        return share;
      } catch (const Interrupted&) {
        return {.interrupted = true};
      } catch (const InputError&) {
        if (tries == kMostTries) throw;
      }
    }
  }

  Scores score_without(const Damages& damages, int iteration, const std::vector<Detection>& detections) const {
    std::optional<Dataset> rest;
    for (const auto& [index, image] : std::views::enumerate(task_.val->images)) {
      if (!replica_.left_out.contains(image.path, iteration + 1, damages)) continue;
      if (!rest) rest = *task_.val;
      rest->images[index].objects.clear();
    }
    return score_model(rest ? *rest : *task_.val, detections, task_.config);
  }

  const Replica& replica_;
  const DetectionTask& task_ = detection_task(replica_);
  Collective& collective_;
  Runner& runner_;
  ProgramCache losses_;
  Detector detector_;
};

}  // namespace

Validator DetectionTask::validator(const Replica& replica, Store& store, Collective& collective, Runner& runner) const {
  return std::bind_front(&DetectionValidator::run,
                         std::make_unique<DetectionValidator>(replica, store, collective, runner));
}

}  // namespace cairn
