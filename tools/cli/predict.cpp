#include <algorithm>
#include <cstdio>
#include <map>
#include <ranges>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "data/formats/results.h"
#include "data/image/image.h"
#include "data/text.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/train/process.h"
#include "tools/cli/commands.h"
#include "tools/cli/pictures.h"
#include "tools/detection/saved_model.h"

namespace cairn {
namespace {

bool lies_below(const fs::path& path, const fs::path& folder) {
  const fs::path relative = fs::relative(path, folder);
  return !relative.empty() && relative != "." && *relative.begin() != "..";
}

// A file of several pages is there once for each.
struct InputImages {
  std::vector<fs::path> files;
  std::vector<Page> pages;
  std::size_t animations = 0;

  std::size_t size() const { return files.size(); }
  std::string name(std::size_t image) const { return page_name(files[image], pages[image]); }

  void add(const fs::path& file) {
    std::vector<Page> found(1);
    try {
      found = list_pages(file);
      const std::string extension = lower_case(file.extension().string());
      if (extension == ".webp" || extension.ends_with("png")) animations += read_image_header(file).is_animated;
    } catch (const InputError&) {
      found.resize(1);  // it is named when its turn comes
    }
    files.insert(files.end(), found.size(), file);
    pages.append_range(found);
  }
};

void note_other_files(const std::map<std::string, int>& extensions) {
  constexpr std::size_t kListed = 8;
  std::vector<std::pair<int, std::string>> kinds;
  int total = 0;
  for (const auto& [extension, count] : extensions) {
    kinds.emplace_back(-count, fmt::format("{} {}", count, extension.empty() ? "without an extension" : extension));
    total += count;
  }
  std::ranges::sort(kinds);
  if (total == 0) return;
  say(fmt::format("note: files that are not of an image format that is read: {} ({}{})", total,
                  fmt::join(kinds | std::views::take(kListed) | std::views::values, ", "),
                  kinds.size() > kListed ? ", ..." : ""));
}

// Where an earlier call left its results below an input folder, its pictures are not inputs.
InputImages input_images(const PredictOptions& options, const fs::path& results) {
  InputImages images;
  std::map<std::string, int> others;
  for (const fs::path& input : options.inputs) {
    const bool holds_out = fs::is_directory(options.out) && lies_below(options.out, input);
    const auto is_wanted = [&](const fs::path& file) {
      if (holds_out && lies_below(file, options.out) &&
          (fs::exists(results) || (fs::is_regular_file(file) && kPredicted.is_on(file)))) {
        return false;
      }
      if (looks_like_image(file)) return true;
      ++others[lower_case(file.extension().string())];
      return false;
    };
    for (const fs::path& file : list_files({input}, is_wanted)) images.add(file);
  }
  note_other_files(others);
  if (images.files.empty()) reject("{}: it holds no images", options.inputs.front().string());
  if (images.animations > 0)
    say(fmt::format("note: animations, whose first frame alone is read: {}", images.animations));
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
Totals write_predictions(Detector& detector, const InputImages& images, const Config& config, Destination& destination,
                         bool echo) {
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
    const std::string text = lines.predictions(images.name(image), config.data.classes, found);
    list.append(text);
    print(text);
    totals.detections += found.size();
    show_progress(++totals.images, images.size());
    if (!destination.takes_pictures()) return;
    std::string picture;
    try {
      const fs::path& file = images.files[image];
      picture =
          picture_of(file, read_image(file, ChannelOrder::bgr, config.input.range.for_pictures(), images.pages[image]),
                     found, config);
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
    detector.detect_each(images.files,
                         {.found = keep,
                          .unreadable =
                              [&](const InputError& error) {
                                pass_over("passed over", error);
                                ++totals.images;
                              },
                          .must_stop = [] { return stop_signal() != 0; }},
                         images.pages);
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
  const Config config = read_inference_config(file, settings);

  // A stream cannot hold pictures, so it takes the list alone.
  const fs::path results = is_stream(options.out) ? options.out : options.out / "detections.json";
  const InputImages images = input_images(options, results);
  Destination destination(options, results, images.files, config);
  warn_of_hidden_images(images.files, config);

  SavedModel model(file, config, common.threads);
  catch_stop_signals(SecondInterrupt::kills);  // the work then stops between two images
  const Totals totals = write_predictions(model.detector(), images, config, destination, common.json);

  const bool stopped = totals.images < images.size();
  if (stopped) {
    say(fmt::format("Stopped after {} of {} images, whose results are kept. The next was {}", totals.images,
                    images.size(), images.name(totals.images)));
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
