#include <cstdio>
#include <optional>

#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "data/formats/results.h"
#include "data/score/doubts.h"
#include "engine/cpu/limits.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/run_folder.h"
#include "tools/cli/child.h"
#include "tools/cli/commands.h"
#include "tools/cli/outputs.h"
#include "tools/detection/model_file.h"
#include "tools/detection/saved_model.h"
#include "tools/detection/shares.h"

namespace cairn {
namespace {

// A model file holds no paths. One that lies in a run is scored as that run scores it.
Settings settings_of_run(const fs::path& model) {
  RunFolder folder{model.parent_path()};
  if (folder.path.filename() == folder.checkpoints().filename()) folder.path = folder.path.parent_path();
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
  const Config config = read_model_config(file, settings);
  if (config.data.val.empty()) {
    reject("{} has no data.val: give it with --set data.val.annotations=PATH --set data.val.images=FOLDER",
           options.model.string());
  }
  const int cards = count_cards(config.device);
  const int ranks = options.ranks != 0 ? options.ranks : std::max(cards, 1);
  if (cards != 0 && ranks > cards) reject("--ranks is {}, but {} GPUs are visible", ranks, cards);
  const int threads = common.threads != 0 ? common.threads : std::max(usable_cores() / ranks, 1);
  const auto detect_share = [&](const TensorFile& weights, const Dataset& dataset, int rank) {
    const std::vector<int> share = share_of(dataset, rank, ranks);
    std::vector<fs::path> images(share.size());
    std::ranges::transform(share, images.begin(), [&](int image) { return dataset.images[image].path; });
    std::vector<Detection> detections = SavedModel(weights, config, threads, rank)
                                            .detector()
                                            .detect(images, [&](int image, std::span<const Detection>) {
                                              if (rank == 0) show_progress(image + 1, images.size());
                                            });
    for (Detection& detection : detections) detection.image = share[detection.image];
    return detections;
  };
  std::vector<std::future<std::string>> others;
  for (int rank = 1; rank < ranks; ++rank) {
    others.push_back(in_child([&] {
      const Dataset dataset = load_dataset(config.data.val, config.data.classes);
      return pack_detections(detect_share(TensorFile(file.path()), dataset, rank));
    }));
  }

  const Dataset dataset = load_dataset(config.data.val, config.data.classes);
  print_problems(dataset);
  // It is judged before the work, and again after, as a file may have been put there meanwhile.
  const auto out = [&] {
    return Inputs(eval_inputs(file.path(), config, dataset)).output(options.out, holds_coco_results);
  };
  if (!options.out.empty()) {
    out();
    coco_results_json(dataset, {});  // refuses ids that clash now, and not after the work
  }
  std::vector<Detection> detections = detect_share(file, dataset, 0);
  for (auto& other : others) merge_detections(detections, other.get(), dataset);
  if (!options.out.empty()) out().write(coco_results_json(dataset, detections));
  print_scores(score_model(dataset, detections, config), doubts_about(dataset), common.json);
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
