#include <cstdio>
#include <map>
#include <set>

#include <fmt/format.h>

#include "data/draw.h"
#include "data/results.h"
#include "engine/error.h"
#include "tools/cli/commands.h"
#include "tools/cli/outputs.h"
#include "tools/model/model_file.h"
#include "tools/model/saved_model.h"

namespace cairn {
namespace {

bool lies_below(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::relative(path, folder);
  return !relative.empty() && relative != "." && *relative.begin() != "..";
}

// Where an earlier call left its results below an input folder, its pictures are not inputs.
std::vector<fs::path> input_images(const PredictOptions& options, const fs::path& results) {
  std::vector<fs::path> images;
  for (const fs::path& input : options.inputs) {
    const bool holds_results = fs::exists(results) && lies_below(options.out, input);
    for (fs::path& image : list_images({input})) {
      if (!holds_results || !lies_below(image, options.out)) images.push_back(std::move(image));
    }
  }
  if (images.empty()) reject("{}: it holds no images", options.inputs.front().string());
  return images;
}

void require_readable(const std::vector<fs::path>& images) {
  std::vector<std::string> causes;
  for (const fs::path& image : images) {
    try {
      read_image_size(image);
    } catch (const InputError& error) {
      causes.emplace_back(error.what());
    }
  }
  if (!causes.empty()) reject("{}", fmt::join(causes, "\n"));
}

// Each picture has its image's file name. Later images of the same name get "-2", "-3" and so on.
std::vector<fs::path> picture_paths(const std::vector<fs::path>& images, const fs::path& folder) {
  std::vector<fs::path> paths;
  std::set<fs::path> taken;
  std::map<fs::path, int> repeats;
  for (const fs::path& image : images) {
    const fs::path name = image.filename().concat(has_image_extension(image) ? "" : ".jpg");
    fs::path unique = name;
    while (!taken.insert(unique).second) {
      unique = fmt::format("{}-{}{}", name.stem().string(), ++repeats[name] + 1, name.extension().string());
    }
    paths.push_back(folder / unique);
  }
  return paths;
}

}  // namespace

void predict_command(const PredictOptions& options, const CommonOptions& common) {
  const TensorFile file(model_path(options.model));
  Settings settings = common.settings;
  settings.insert(settings.begin(), fmt::format("model.detections.min_score={}", options.min_score));
  const Config config = read_model_config(file, settings);

  const fs::path results = options.out / "detections.json";
  const std::vector<fs::path> images = input_images(options, results);
  require_readable(images);
  std::vector<fs::path> outputs = options.draw ? picture_paths(images, options.out) : std::vector<fs::path>();
  outputs.push_back(results);
  protect_inputs(outputs, images);

  SavedModel model(file, config, common.threads);
  fs::create_directories(options.out);
  const auto detections = model.detector().detect(images, [&](int image, std::span<const Detection> found) {
    if (options.draw) draw_detections(images[image], found, config.data.classes, outputs[image], config.skeleton);
    show_progress(image + 1, images.size());
  });
  const std::string json = predictions_json(images, config.data.classes, detections);
  write_file(results, json);
  if (common.json) fmt::print("{}", json);
  fmt::print(common.json ? stderr : stdout, "images: {}, detections: {}; {} in {}\n", images.size(), detections.size(),
             options.draw ? "the pictures and detections.json are" : "detections.json is", options.out.string());
}

}  // namespace cairn
