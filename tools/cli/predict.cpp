#include <cstdio>
#include <set>

#include <fmt/format.h>

#include "data/formats/results.h"
#include "data/image/image.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/process.h"
#include "tools/cli/commands.h"
#include "tools/cli/pictures.h"
#include "tools/detection/model_file.h"
#include "tools/detection/saved_model.h"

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
    const bool holds_out = fs::is_directory(options.out) && lies_below(options.out, input);
    for (fs::path& image : list_images({input})) {
      const bool is_picture = holds_out && lies_below(image, options.out) &&
                              (fs::exists(results) || (fs::is_regular_file(image) && kPredicted.is_on(image)));
      if (!is_picture) images.push_back(std::move(image));
    }
  }
  if (images.empty()) reject("{}: it holds no images", options.inputs.front().string());
  return images;
}

// Where the results go. Making it changes nothing, and refuses what must not be replaced.
class Destination {
 public:
  Destination(const PredictOptions& options, const fs::path& results, std::span<const fs::path> images,
              const Config& config)
      : folder_(options.out), list_(results, holds_predictions) {
    if (results == folder_) return;
    old_pictures_.insert_range(find_old_pictures(results, images, config));
    if (!options.draw) return;
    names_ = picture_names(images);
    const Inputs inputs(images);
    for (const std::string& name : names_) {
      const fs::path path = folder_ / name;
      inputs.output(path, [&](const fs::path& file) { return kPredicted.is_on(file) || old_pictures_.contains(path); });
    }
  }

  bool takes_pictures() const { return !names_.empty(); }

  GrowingOutput begin() {
    // They are known only by the list that is about to go.
    for (const fs::path& picture : std::exchange(old_pictures_, {})) {
      Output(picture, [](const fs::path&) { return true; }).write(kPredicted.sign(read_file(picture)));
    }
    return {list_, DetectionList::kOpening, DetectionList::kClosing};
  }

  // The place is judged again, as hours may have passed.
  void write_picture(int image, std::string bytes) const {
    const auto is_own = [](const fs::path& file) { return kPredicted.is_on(file); };
    Output(folder_ / names_[image], is_own).write(kPredicted.sign(std::move(bytes)));
  }

 private:
  fs::path folder_;
  Output list_;
  std::vector<std::string> names_;
  std::set<fs::path> old_pictures_;
};

struct Totals {
  std::size_t images = 0;  // those passed over too
  std::size_t detections = 0;
  std::size_t passed_over = 0;
};

// Writes each image's results as they come, and holds none of them. With `echo`, the list is also printed.
Totals write_predictions(Detector& detector, std::span<const fs::path> images, const Config& config,
                         Destination& destination, bool echo) {
  GrowingOutput list = destination.begin();
  // A reader that has gone must not cost the file its results.
  const auto print = [&](std::string_view text) { std::fwrite(text.data(), 1, echo ? text.size() : 0, stdout); };
  print(DetectionList::kOpening);
  Totals totals;
  DetectionList lines;
  const auto pass_over = [&](std::string_view what, const InputError& error) {
    say(fmt::format("{}: {}", what, error.what()));
    ++totals.passed_over;
  };
  const auto keep = [&](int image, const std::vector<Detection>& found) {
    const std::string text = lines.predictions(images[image], config.data.classes, found);
    list.append(text);
    print(text);
    totals.detections += found.size();
    show_progress(++totals.images, images.size());
    if (!destination.takes_pictures()) return;
    std::string picture;
    try {
      picture = picture_of(images[image], found, config);
    } catch (const InputError& error) {
      return pass_over("no picture", error);
    }
    destination.write_picture(image, std::move(picture));
  };
  const auto finish = [&] {
    print(DetectionList::kClosing);
    list.finish();
  };
  try {
    detector.detect_each(images, {.found = keep,
                                  .unreadable =
                                      [&](const InputError& error) {
                                        pass_over("passed over", error);
                                        ++totals.images;
                                      },
                                  .must_stop = [] { return stop_signal() != 0; }});
  } catch (const std::exception&) {
    finish();
    say(fmt::format("The results of the first {} of {} images are kept.", totals.images, images.size()));
    throw;
  }
  finish();
  return totals;
}

}  // namespace

int predict_command(const PredictOptions& options, const CommonOptions& common) {
  const TensorFile file(announce_model(options.model));
  Settings settings = common.settings;
  settings.insert(settings.begin(), fmt::format("model.detections.min_score={}", options.min_score));
  const Config config = read_model_config(file, settings);

  // A stream cannot hold pictures, so it takes the list alone.
  const fs::path results = is_stream(options.out) ? options.out : options.out / "detections.json";
  const std::vector<fs::path> images = input_images(options, results);
  Destination destination(options, results, images, config);

  SavedModel model(file, config, common.threads);
  catch_stop_signals(SecondInterrupt::kills);  // the work then stops between two images
  const Totals totals = write_predictions(model.detector(), images, config, destination, common.json);

  const bool stopped = totals.images < images.size();
  if (stopped) {
    say(fmt::format("Stopped after {} of {} images, whose results are kept. The next was {}", totals.images,
                    images.size(), images[totals.images].string()));
  }
  const std::string summary =
      fmt::format("images: {}, detections: {}; {} in {}", totals.images - totals.passed_over, totals.detections,
                  destination.takes_pictures() ? "the pictures and detections.json are" : "detections.json is",
                  options.out.string());
  // After a hang-up there may be no standard output, and that is no failure.
  if (common.json || stopped || results == options.out) {
    say(summary);
  } else {
    std::puts(summary.c_str());
  }
  if (totals.passed_over > 0) {
    say(fmt::format("error: {} of {} files could not be used, as listed above", totals.passed_over, images.size()));
  }
  return stopped ? 128 + stop_signal() : totals.passed_over > 0 ? kBadInputStatus : 0;
}

}  // namespace cairn
