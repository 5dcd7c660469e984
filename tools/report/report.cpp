#include "tools/report/report.h"

#include <deque>
#include <fstream>
#include <numeric>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "engine/io/console.h"
#include "engine/io/error.h"
#include "engine/io/output.h"
#include "engine/train/run_folder.h"
#include "tools/detection/run_images.h"
#include "tools/detection/saved_detections.h"
#include "tools/report/history.h"
#include "tools/report/mistakes.h"
#include "tools/report/thumbnail.h"

namespace cairn {
namespace {

using nlohmann::ordered_json;

// These bound the page.
constexpr std::size_t kMostEntries = 50;  // of faults, and of changed settings
constexpr std::size_t kMostClasses = 2000;
constexpr std::size_t kMostConfused = 16;
constexpr std::size_t kMostPictures = 12;
constexpr std::size_t kMostBoxes = 200;  // of each kind in a picture
constexpr int kPictureSide = 640;

double five_digits(double value) { return std::strtod(fmt::format("{:.5g}", value).c_str(), nullptr); }

// Up to `most` of the indices below `count`, the heaviest first.
template <class Weight>
std::vector<int> heaviest(std::size_t count, std::size_t most, const Weight& weight) {
  std::vector<int> indices(count);
  std::ranges::iota(indices, 0);
  std::ranges::stable_sort(indices, std::greater(), weight);
  indices.resize(std::min(count, most));
  return indices;
}

ordered_json history_json(const fs::path& log) {
  const History history = read_history(log);
  ordered_json all = ordered_json::object();
  for (const auto& [name, series] : history.series) {
    ordered_json means;
    ordered_json peaks;
    double sum = 0;
    for (const History::Point& point : series.points) {
      means.push_back(five_digits(point.sum / point.count));  // null where there is no value
      peaks.push_back(five_digits(point.most));
      sum += point.sum;
    }
    all[name] = {
        {"means", means}, {"sum", sum}, {"last", series.last}, {"most", series.most}, {"most_at", series.most_at}};
    if (name == "grad_norm") all[name]["peaks"] = peaks;
  }
  return {{"iterations", history.iterations}, {"lines_per_point", history.lines_per_point}, {"series", all}};
}

ordered_json latest_entries(const fs::path& log) {
  std::ifstream file(log);
  std::deque<ordered_json> entries;
  int count = 0;
  for (std::string line; std::getline(file, line);) {
    ordered_json entry = ordered_json::parse(line, nullptr, false);
    if (!entry.is_object()) continue;
    ++count;
    entries.push_back(std::move(entry));
    if (entries.size() > kMostEntries) entries.pop_front();
  }
  return {{"count", count}, {"latest", entries}};
}

ordered_json tradeoff_json(const Tradeoff& tradeoff) {
  const auto triple = [](const Tally& tally) { return ordered_json{tally.percent, tally.found, tally.wrong}; };
  ordered_json tallies = ordered_json::array();
  for (const Tally& tally : tradeoff.tallies) tallies.push_back(triple(tally));
  return {{"objects", tradeoff.objects},
          {"suggested", tradeoff.suggested ? triple(*tradeoff.suggested) : ordered_json()},
          {"tallies", tallies}};
}

// `scores` is that validation's line.
ordered_json classes_json(const Dataset& dataset, const Mistakes& mistakes, const nlohmann::json& scores) {
  const auto objects = [&](int label) { return mistakes.classes[label].objects; };
  ordered_json classes = ordered_json::array();
  for (const int label : heaviest(dataset.classes.size(), kMostClasses, objects)) {
    const std::string& name = dataset.classes[label];
    ordered_json& entry = classes.emplace_back(tradeoff_json(mistakes.classes[label]));
    entry["name"] = name;
    for (const char* kind : {"box", "mask"}) {
      const auto path = nlohmann::json::json_pointer() / kind / "per_class" / name;
      if (scores.contains(path) && scores[path].is_number()) entry[kind] = five_digits(scores[path]);
    }
  }
  return classes;
}

// Rows are true classes. After those with the most mistakes come all others as one, and then the background.
ordered_json confusion_json(const Dataset& dataset, const Mistakes& mistakes) {
  std::map<int, int> errors;
  for (const auto& [cell, count] : mistakes.confusion) {
    for (const int label : {cell.first, cell.second}) errors[label] += cell.first == cell.second ? 0 : count;
  }
  std::vector<int> shown = heaviest(dataset.classes.size(), kMostConfused, [&](int label) { return errors[label]; });
  std::ranges::sort(shown);
  const auto place = [&](int label) {
    return label == Mistakes::kBackground ? std::ssize(shown) + 1 : std::ranges::find(shown, label) - shown.begin();
  };
  std::vector counts(shown.size() + 2, std::vector<int>(shown.size() + 2));
  for (const auto& [cell, count] : mistakes.confusion) counts[place(cell.first)][place(cell.second)] += count;
  ordered_json names = ordered_json::array();
  for (const int label : shown) names.push_back(dataset.classes[label]);
  return {{"names", names}, {"counts", counts}};
}

template <class Thing>
ordered_json boxes_json(const Dataset& dataset, const std::vector<const Thing*>& things) {
  ordered_json boxes = ordered_json::array();
  for (const Thing* thing : std::span(things).first(std::min(things.size(), kMostBoxes))) {
    std::array<double, 4> box = to_xywh(thing->box);
    std::ranges::transform(box, box.begin(), five_digits);
    boxes.push_back({{"box", box}, {"name", dataset.classes[thing->label]}});
    if constexpr (std::is_same_v<Thing, Detection>) boxes.back()["score"] = five_digits(thing->score);
  }
  return {{"count", things.size()}, {"boxes", boxes}};
}

ordered_json worst_images_json(const Dataset& dataset, const Mistakes& mistakes, const PixelRange& range) {
  const auto errors = [&](int image) {
    return mistakes.images[image].wrong.size() + mistakes.images[image].missed.size();
  };
  ordered_json images = ordered_json::array();
  for (const int image : heaviest(dataset.images.size(), kMostPictures, errors)) {
    if (errors(image) == 0) break;
    const ImageRecord& record = dataset.images[image];
    const ImageOutcome& outcome = mistakes.images[image];
    std::string url;
    try {
      url = thumbnail_url(record.path, range, kPictureSide);
    } catch (const InputError& error) {
      say(fmt::format("note: the report has no picture of {}", error.what()));
      continue;
    }
    images.push_back({{"name", record.path.filename().string()},
                      {"size", {record.size.width, record.size.height}},
                      {"url", url},
                      {"found", boxes_json(dataset, outcome.found)},
                      {"wrong", boxes_json(dataset, outcome.wrong)},
                      {"missed", boxes_json(dataset, outcome.missed)}});
  }
  return images;
}

ordered_json results_json(const RunFolder& folder, const Config& config) {
  if (config.data.val.empty()) reject("the run has no data.val");
  if (!fs::exists(folder.path / kDetectionsFile)) reject("no validation has saved its detections yet");
  const Dataset dataset = load_dataset(data_of_run(folder, config.data).val, config.data.classes);
  const SavedDetections saved = load_detections(folder.path / kDetectionsFile, dataset);
  const Mistakes mistakes = find_mistakes(dataset, saved.detections, config.model.detections.limit);
  const auto logged = read_log(folder.validation(), saved.iteration, 1);
  const bool is_logged = !logged.empty() && logged[0].value("iteration", 0) == saved.iteration;
  return {{"iteration", saved.iteration},
          {"images", dataset.images.size()},
          {"class_count", dataset.classes.size()},
          {"percent", mistakes.percent},
          {"overall", tradeoff_json(mistakes.overall)},
          {"classes", classes_json(dataset, mistakes, is_logged ? nlohmann::json(logged[0]) : nlohmann::json())},
          {"confusion", confusion_json(dataset, mistakes)},
          {"worst", worst_images_json(dataset, mistakes, config.input.range)}};
}

// As in "Cascade Mask R-CNN".
std::string model_name(const Config& config) {
  std::string name = config.model.box.stage_ious.size() > 1 ? "Cascade " : "";
  for (const auto& head : config.heads()) {
    name += fmt::format("{:c}{} ", std::toupper(head->facts.noun[0]), head->facts.noun.substr(1));
  }
  return (name.empty() ? "Faster " : name) + "R-CNN";
}

bool is_report(const fs::path& file) { return read_head(file, 1024).contains("<title>Cairn report</title>"); }

// Only "<" can end a script element or change how it is read, and JSON has it only in strings.
std::string page_with(const ordered_json& data) {
  constexpr std::string_view kPlace = "REPORT_DATA";
  std::string text;
  for (const char letter : json_line(data)) letter == '<' ? text += "\\u003c" : text += letter;
  std::string page = kReportPage;
  return page.replace(page.find(kPlace), kPlace.size(), text);
}

}  // namespace

void report_command(const fs::path& run, const Settings& settings, bool json) {
  const RunFolder folder{run};
  folder.require_run();
  const fs::path file = folder.path / "report.html";
  const Output out(file, is_report);
  const Config config = load_config(folder.config(), settings);
  const Machine machine = folder.machine();
  ordered_json data{{"name", fs::canonical(run).filename().string()},
                    {"device", machine.device},
                    {"ranks", machine.ranks},
                    {"backbone", config.model.backbone->title()},
                    {"model", model_name(config)},
                    {"classes", config.data.classes.size()},
                    {"batch", config.solver.batch},
                    {"planned", config.solver.iterations.value_or(0)},
                    {"has_model", fs::exists(folder.model())},
                    {"patience", config.validate.patience.has_value()},
                    {"metric", config.validate.metric},
                    {"config", read_file(folder.config())},
                    {"training", history_json(folder.metrics())},
                    {"validation", history_json(folder.validation())},
                    {"faults", latest_entries(folder.faults())},
                    {"changes", latest_entries(folder.changes())}};
  ordered_json threshold;
  try {
    const ordered_json results = results_json(folder, config);
    if (!results["overall"]["suggested"].is_null()) threshold = results["percent"].get<int>() / 100.0;
    data["results"] = results;
  } catch (const InputError& error) {
    data["no_results"] = error.what();
    say(fmt::format("note: the report has no results by class: {}", error.what()));
  }
  out.write(page_with(data));
  const std::string path = file.string();
  fmt::print("{}", json ? json_line({{"report", path}, {"min_score", threshold}}) : path + "\n");
}

}  // namespace cairn
