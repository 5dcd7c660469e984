#include <cstdio>

#include <nlohmann/json.hpp>

#include "data/results.h"
#include "engine/error.h"
#include "tools/cli/commands.h"
#include "tools/cli/saved_model.h"
#include "tools/config/heads.h"
#include "tools/model/model_file.h"

namespace cairn {
namespace {

// A model file holds no paths. One that lies in a run is scored as that run scores it.
Settings settings_of_run(const fs::path& folder) {
  Settings settings;
  if (!fs::exists(folder / "config.yaml") || !fs::exists(folder / "metrics.jsonl")) return settings;
  for (const auto& [key, before, after] : differences({}, load_config(folder / "config.yaml"))) {
    if (key == "data.root" || key == "data.val" || key == "precision")
      settings.push_back(fmt::format("{}={}", key, after));
  }
  return settings;
}

std::vector<fs::path> eval_inputs(const fs::path& model, const Config& config, const Dataset& dataset) {
  std::vector<fs::path> inputs{model, model.parent_path() / "config.yaml"};
  for (const Source& source : config.data.val) inputs.insert(inputs.end(), {source.annotations, source.list});
  for (const ImageRecord& image : dataset.images) inputs.push_back(image.path);
  return inputs;
}

void print_problems(const Dataset& dataset) {
  constexpr std::size_t kShown = 5;
  for (const Problem& problem : std::span(dataset.problems).first(std::min(kShown, dataset.problems.size()))) {
    fmt::print(stderr, "note: {}: {}: {}\n", problem.file.string(), problem.object, problem.cause);
  }
  if (dataset.problems.size() > kShown) fmt::print(stderr, "note: and {} more\n", dataset.problems.size() - kShown);
}

void print_scores(const Scores& scores, bool json) {
  if (json) fmt::print("{}\n", to_json(scores).dump(2));
  fmt::print(json ? stderr : stdout, "{}", to_table(scores));
  if (scores.images_over_limit > 0) {
    fmt::print(stderr,
               "note: {} images have more objects than can be detected: raise model.detections.limit with --set\n",
               scores.images_over_limit);
  }
}

}  // namespace

void eval_command(const EvalOptions& options, const CommonOptions& common) {
  const TensorFile file(model_path(options.model));
  Settings settings = settings_of_run(file.path().parent_path());
  settings.insert(settings.end(), common.settings.begin(), common.settings.end());
  const Config config = read_model_config(file, settings);
  if (config.data.val.empty()) {
    reject("{} has no data.val: give it with --set data.val.annotations=PATH --set data.val.images=FOLDER",
           options.model.string());
  }
  const Dataset dataset = load_dataset(config.data.val, config.data.classes);
  print_problems(dataset);
  if (!options.out.empty()) protect_inputs({options.out}, eval_inputs(file.path(), config, dataset));

  SavedModel model(file, config, common.threads);
  const Evaluation evaluation = model.detector().evaluate(
      dataset, [&](int image, std::span<const Detection>) { show_progress(image + 1, dataset.images.size()); });
  print_scores(evaluation.scores, common.json);
  if (!options.out.empty()) write_file(options.out, coco_results_json(dataset, evaluation.detections));
}

void score_command(const Source& truth, const fs::path& detections, const CommonOptions& common) {
  const Config config = parse_config("", "--set", common.settings);
  const Dataset dataset = load_dataset({truth}, config.data.classes);
  print_problems(dataset);
  print_scores(score(dataset, read_detections(detections, dataset), score_options(config.model)), common.json);
}

}  // namespace cairn
