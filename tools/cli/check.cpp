#include <limits>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/draw/draw.h"
#include "data/errors.h"
#include "data/survey.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/train/memory.h"
#include "models/weights/hub.h"
#include "tools/cli/commands.h"
#include "tools/cli/outputs.h"
#include "tools/detection/initial_weights.h"
#include "tools/detection/review.h"

namespace cairn {
namespace {

using nlohmann::ordered_json;

ordered_json summarise_split(const Dataset& dataset, bool masks, const std::vector<Problem>& more_problems = {}) {
  std::map<std::string, int> per_class = dataset.other_classes;
  int dropped = 0;
  for (const auto& [name, count] : per_class) dropped += count;
  int objects = dropped;
  const std::vector<int> counts = count_by_class(dataset);
  for (std::size_t label = 0; label < counts.size(); ++label)
    objects += per_class[dataset.classes[label]] = counts[label];
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      dropped += object.dropped || (masks && object.trainable() && !object.has_mask());
    }
  }
  ordered_json problems = ordered_json::array();
  for (const auto* list : {&dataset.problems, &more_problems}) {
    for (const Problem& problem : *list) {
      problems.push_back({{"file", problem.file.string()}, {"object", problem.object}, {"cause", problem.cause}});
    }
  }
  return {{"images", dataset.images.size()},
          {"objects", objects},
          {"per_class", per_class},
          {"dropped", dropped},
          {"problems", std::move(problems)}};
}

ordered_json summarise_job(const Replica& replica, const Review& found) {
  const DetectionTask& task = detection_task(replica);
  const bool masks = with_heads({}, task.config).masks;
  const AnchorFit& fit = found.anchors;
  return {{"train", summarise_split(task.train, masks)},
          {"val",
           task.val ? summarise_split(*task.val, masks && task.val->has_masks, found.shared_images) : ordered_json()},
          {"memory_bytes", needed_bytes(replica)},
          {"anchors",
           {{"sizes", task.config.model.rpn.anchor_sizes},
            {"nearest", fit.nearest},
            {"too_small", fit.too_small},
            {"too_large", fit.too_large},
            {"too_thin", fit.too_thin}}},
          {"warnings", found.warnings}};
}

void print_counts(const ordered_json& summary) {
  std::map<std::string, std::array<int, 2>> classes;
  std::map<std::string, std::array<int, 2>> totals;
  const std::size_t splits = summary["val"].is_null() ? 1 : 2;
  for (std::size_t column = 0; column < splits; ++column) {
    const ordered_json& split = summary[column == 0 ? "train" : "val"];
    for (const char* key : {"images", "objects", "dropped"}) totals[key][column] = split[key];
    for (const auto& [name, count] : split["per_class"].items()) classes[name][column] = count;
  }
  const auto row = [&](const auto& cells, std::string_view name) {
    fmt::print("{:>8}  {}\n", fmt::join(cells.begin(), cells.begin() + splits, ""), name);
  };
  row(std::array{"train", "val"}, "");
  for (const char* key : {"images", "objects", "dropped"}) row(totals[key], key);
  fmt::print("\n");
  for (const auto& [name, counts] : classes) row(counts, name);
}

void print_swaps(const Skeleton& skeleton) {
  if (skeleton.names.empty()) return;
  std::vector<std::string> pairs;
  for (const auto& [one, other] : skeleton.swaps.value_or(Skeleton::Pairs()))
    pairs.push_back(fmt::format("{} with {}", one, other));
  if (pairs.empty()) pairs = {"none"};
  fmt::print("\nOf {} keypoints, a flip swaps:\n  {}\n", skeleton.names.size(), fmt::join(pairs, "\n  "));
}

void print_anchor_fit(const AnchorFit& fit, const Config& config) {
  fmt::print("\nTraining objects by the anchor that fits them, with images {} pixels on their shorter side:\n",
             config.input.test_short_side);
  fmt::print("{:>10}{:>8}{:>11}{:>10}\n", "too small", fmt::join(config.model.rpn.anchor_sizes, ""), "too large",
             "too thin");
  fmt::print("{:>10}{:>8}{:>11}{:>10}\n\n", fit.too_small, fmt::join(fit.nearest, ""), fit.too_large, fit.too_thin);
}

// The objects of the batch's image `index`, from the very arrays that a step reads.
std::vector<Detection> objects_in(const Batch& batch, std::size_t index) {
  std::vector<Detection> objects;
  const std::size_t first = index * (batch.labels.size() / batch.counts.size());
  for (std::size_t row = first; row < first + batch.counts[index]; ++row) {
    const float* box = &batch.boxes[4 * row];
    objects.push_back({.label = batch.labels[row], .box = {box[0], box[1], box[2], box[3]}});
    const std::size_t numbers = batch.keypoints.size() / batch.labels.size();
    for (std::size_t at = row * numbers; at < (row + 1) * numbers; at += 3) {
      objects.back().keypoints.push_back(
          {batch.keypoints[at] - 0.5, batch.keypoints[at + 1] - 0.5, batch.keypoints[at + 2]});
    }
    if (batch.object_starts.empty()) continue;
    std::vector<Polygon> polygons;
    for (int polygon = batch.object_starts[row]; polygon < batch.object_starts[row + 1]; ++polygon) {
      polygons.emplace_back();
      for (int point = batch.polygon_starts[polygon]; point < batch.polygon_starts[polygon + 1]; ++point) {
        polygons.back().push_back({batch.points[2 * point], batch.points[2 * point + 1]});
      }
    }
    objects.back().mask = rasterise(polygons, {batch.width, batch.height});
  }
  return objects;
}

constexpr Signature kChecked{"\nDrawn by cairn check\n"};

// Release 0.2.0 signed no picture, but the name and the encoding of a sample leave no doubt.
bool is_sample(const fs::path& file) {
  const Size size = file.filename().string().starts_with("sample-") ? size_of_own_jpeg(file) : Size{};
  return kChecked.is_on(file) ||
         (std::max(size.width, size.height) >= kLeastPictureSide && read_tail(file, 2) == "\xFF\xD9");
}

// The first images that training will see. None is written until each has its place.
void draw_samples(const DetectionTask& task, const fs::path& folder) {
  constexpr int kSamples = 16;
  std::vector<std::pair<Output, std::string>> pictures;
  for (int drawn = 0, micro_batch = 0; drawn < kSamples; ++micro_batch) {
    Batch batch =
        task.loader->load(micro_batch / task.loader->micro_batches(), micro_batch % task.loader->micro_batches());
    for (std::size_t index = 0; index < batch.images.size() && drawn < kSamples; ++index) {
      const Image image =
          Image::view({batch.width, batch.height}, &batch.pixels[index * 3 * batch.width * batch.height]);
      if (task.config.input.order == ChannelOrder::rgb) swap_red_and_blue(image);
      const std::string stem = image_stem(task.train.images[batch.images[index]].path);
      const fs::path path = folder / fmt::format("sample-{:02}-{:.200}.jpg", ++drawn, stem);
      const Image picture = draw_truth(image, objects_in(batch, index), task.train.classes, task.config.skeleton());
      pictures.emplace_back(Output(path, is_sample), kChecked.sign(encode_image(path, picture)));
    }
  }
  for (const auto& [out, bytes] : pictures) out.write(bytes);
  say(fmt::format("{} augmented samples are in {}", kSamples, folder.string()));
}

// Nothing is downloaded for a check.
void check_initial_weights(const Replica& replica) {
  Config config = detection_task(replica).config;
  if (config.weights.empty()) {
    if (config.backbone_weights.empty()) return;
    const std::optional<fs::path> file = find_weights(config.backbone_weights);
    if (!file)
      return say(fmt::format("note: {} is not downloaded yet, so it was not checked", config.backbone_weights));
    config.backbone_weights = *file;
    fit_input_to_backbone(config);
  }
  Store store(*replica.device, 0);
  Weights weights(store, ParameterLayout(replica.step.parameters));
  set_initial_weights(weights, config);
}

void check_job(const Config& config, const CheckOptions& options, const CommonOptions& common, Errors& errors) {
  const int cards = count_cards(config.device);
  const int ranks = options.ranks != 0 ? options.ranks : std::max(cards, 1);
  Job job = detection_job(config);
  job.rank = {.world_size = ranks, .first_world_size = ranks, .local_size = ranks, .threads = common.threads};
  const Replica replica(job);
  const DetectionTask& task = detection_task(replica);
  const Review found = review(task);
  const ordered_json summary = summarise_job(replica, found);
  const std::size_t free = replica.device->free_bytes() / (replica.device->target() == Target::cuda ? 1 : ranks);
  if (common.json) {
    fmt::print("{}", json_line(summary));
  } else {
    print_counts(summary);
    print_swaps(task.config.skeleton());
    print_anchor_fit(found.anchors, task.config);
    for (const std::string& line : review_lines(task, found, std::numeric_limits<std::size_t>::max())) {
      fmt::print("{}\n", line);
    }
    fmt::print("{} iterations of {} images need {} MiB on {}, and {} MiB are free\n", *task.config.solver.iterations,
               task.config.solver.batch, needed_bytes(replica) >> 20, replica.device->name(), free >> 20);
  }
  std::fflush(stdout);
  errors.attempt([&] { require_sound_labels(task); });
  errors.attempt([&] { require_memory(replica, free); });
  errors.attempt([&] { check_initial_weights(replica); });
  if (!options.draw.empty()) draw_samples(task, options.draw);
}

}  // namespace

void check_command(const CheckOptions& options, const CommonOptions& common) {
  const Config config = load_config(options.config, common.settings);
  if (!options.draw.empty()) require_writable_folder(options.draw);
  Errors errors;
  errors.attempt([&] { check_trainable(config); });
  if (!config.data.train.empty()) errors.attempt([&] { check_job(config, options, common, errors); });
  errors.throw_if_any("the check found");
}

}  // namespace cairn
