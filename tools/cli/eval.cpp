#include <cstdio>
#include <optional>
#include <ranges>

#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "data/formats/results.h"
#include "data/score/doubts.h"
#include "engine/cpu/limits.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/left_out.h"
#include "engine/train/run_folder.h"
#include "tools/cli/child.h"
#include "tools/cli/commands.h"
#include "tools/cli/outputs.h"
#include "tools/cli/pictures.h"
#include "tools/detection/saved_model.h"
#include "tools/detection/shares.h"

namespace cairn {
namespace {

// A model file holds no paths. One that lies in a run is scored as that run scores it.
Settings settings_of_run(const fs::path& model) {
  const RunFolder folder = run_of_model(model);
  Settings settings;
  if (!folder.holds_run()) return settings;
  for (const auto& [key, before, after] : differences({}, load_config(folder.config()))) {
    if (key == "data.root" || key == "data.val" || key == "precision")
      settings.push_back(fmt::format("{}={}", key, after));
  }
  return settings;
}

std::vector<fs::path> eval_inputs(const fs::path& model, const Config& config, const Dataset& dataset) {
  std::vector<fs::path> inputs{model, RunFolder{model.parent_path()}.config()};
  for (const Source& source : config.data.val)
    inputs.insert(inputs.end(), {source.annotations, source.list, source.other_list, source.names});
  for (const ImageRecord& image : dataset.images) inputs.push_back(image.path);
  return inputs;
}

// What one rank found.
struct Share {
  std::vector<Detection> detections;
  std::vector<std::pair<int, std::string>> damages;  // each an image and the cause
};

Share detect_share(Detector& detector, const Dataset& dataset, int rank, int ranks) {
  const std::vector<int> images = share_of(dataset, rank, ranks);
  std::vector<fs::path> paths(images.size());
  std::ranges::transform(images, paths.begin(), [&](int image) { return dataset.images[image].path; });
  Share share;
  std::size_t done = 0;
  const auto keep = [&](int, std::vector<Detection> found) {
    for (Detection& detection : found) detection.image = images[done];
    share.detections.append_range(std::views::as_rvalue(found));
    ++done;
    if (rank == 0) show_progress(done, images.size());
  };
  const auto leave_out = [&](const InputError& error) {
    if (const auto* storage = dynamic_cast<const StorageError*>(&error)) throw *storage;
    share.damages.emplace_back(images[done++], error.what());
  };
  detector.detect_each(paths, {.found = keep, .unreadable = leave_out});
  return share;
}

// As in training's validation, a few damaged images count as holding no object.
std::vector<std::string> leave_out(const Share& all, Dataset& dataset) {
  if (all.damages.size() > most_left_out(dataset.images.size())) {
    reject("{} of {} images are damaged, among them {}", all.damages.size(), dataset.images.size(),
           all.damages[0].second);
  }
  std::vector<std::string> warnings;
  for (const auto& [image, cause] : all.damages) {
    dataset.images[image].objects.clear();
    warnings.push_back("left out of the scores: " + cause);
  }
  return warnings;
}

void print_problems(const Dataset& dataset) {
  for (const std::string& line : describe("note", dataset.problems, 5)) say(line);
}

void print_scores(const Scores& scores, const std::vector<std::string>& warnings, bool json) {
  if (json) fmt::print("{}\n", to_json(scores).dump(2));
  fmt::print(json ? stderr : stdout, "{}", to_table(scores));
  std::fflush(stdout);
  for (const std::string& warning : warnings) say("warning: " + warning);
  if (scores.images_over_limit > 0) {
    fmt::print(stderr,
               "note: {} images have more objects than can be detected: raise model.detections.limit with --set\n",
               scores.images_over_limit);
  }
}

}  // namespace

void eval_command(const EvalOptions& options, const CommonOptions& common) {
  const TensorFile file(announce_model(options.model));
  Settings settings = settings_of_run(file.path());
  settings.append_range(common.settings);
  const Config config = read_inference_config(file, settings);
  if (config.data.val.empty()) {
    reject("{} has no data.val: give it with --set data.val.annotations=PATH --set data.val.images=FOLDER",
           options.model.string());
  }
  const int cards = count_cards(config.device);
  const int ranks = options.ranks != 0 ? options.ranks : std::max(cards, 1);
  if (cards != 0 && ranks > cards) reject("--ranks is {}, but {} GPUs are visible", ranks, cards);
  const int threads = common.threads != 0 ? common.threads : std::max(usable_cores() / ranks, 1);
  const auto detect = [&](const TensorFile& weights, const Dataset& dataset, int rank) {
    return detect_share(SavedModel(weights, config, threads, rank).detector(), dataset, rank, ranks);
  };
  std::vector<std::future<std::string>> others;
  for (int rank = 1; rank < ranks; ++rank) {
    others.push_back(in_child([&] {
      const Dataset dataset = load_dataset(config.data.val, config.data.classes);
      const Share share = detect(TensorFile(file.path()), dataset, rank);
      return json_line(share.damages) + pack_detections(share.detections);
    }));
  }

  Dataset dataset = load_dataset(config.data.val, config.data.classes);
  print_problems(dataset);
  warn_of_hidden_images(dataset.images | std::views::transform(&ImageRecord::path) | std::ranges::to<std::vector>(),
                        config);
  // It is judged before the work, and again after, as a file may have been put there meanwhile.
  const auto out = [&] {
    return Inputs(eval_inputs(file.path(), config, dataset)).output(options.out, holds_coco_results);
  };
  if (!options.out.empty()) {
    out();
    coco_results_json(dataset, {});  // refuses ids that clash now, and not after the work
  }
  Share all = detect(file, dataset, 0);
  for (auto& other : others) {
    const std::string told = other.get();
    const std::size_t line = told.find('\n') + 1;
    all.damages.append_range(nlohmann::json::parse(told.substr(0, line)).get<decltype(all.damages)>());
    merge_detections(all.detections, told.substr(line), dataset);
  }
  std::vector<std::string> warnings = doubts_about(dataset);
  warnings.append_range(leave_out(all, dataset));
  if (!options.out.empty()) out().write(coco_results_json(dataset, all.detections));
  print_scores(score_model(dataset, all.detections, config), warnings, common.json);
}

void score_command(const Source& truth, const fs::path& detections, const CommonOptions& common) {
  const Config config = parse_config("", "--set", common.settings);
  // The process ends here, and freeing a million outlines one by one would take a third as long as reading them.
  static const Dataset* volatile kept = nullptr;
  kept = new Dataset(load_dataset({truth}, config.data.classes));
  const Dataset& dataset = *kept;
  print_problems(dataset);
  std::vector<std::string> warnings = doubts_about(dataset);
  const std::vector<Detection> found = read_detections(detections, dataset, &warnings);
  warnings.append_range(doubts_about(dataset, found));
  print_scores(score_model(dataset, found, config), warnings, common.json);
}

}  // namespace cairn
