#include <cerrno>
#include <map>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "data/hold_out.h"
#include "data/survey.h"
#include "engine/config/setting.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/io/output.h"
#include "tools/cli/commands.h"
#include "tools/cli/starter.h"
#include "tools/detection/model_file.h"
#include "tools/detection/saved_model.h"

namespace cairn {
namespace {

using FileTexts = std::map<fs::path, std::string>;

// Relative where it lies inside the folder, so that the two can move together.
fs::path shown_from(const fs::path& folder, const fs::path& path) {
  const fs::path relative = tidy_path(path).lexically_relative(folder);
  return *relative.begin() == ".." ? tidy_path(path) : relative;
}

// Two files on the same images are versions of one set, and only the user knows which is meant.
void require_distinct(const std::vector<Source>& sources, const std::vector<Dataset>& parts) {
  std::map<std::string_view, std::size_t> owners;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    for (const ImageRecord& record : parts[part].images) {
      const std::size_t owner = owners.try_emplace(record.path.native(), part).first->second;
      if (owner == part) continue;
      reject("{} and {} both annotate {}: move one of them out of the folder", sources[owner].annotations.string(),
             sources[part].annotations.string(), record.path.string());
    }
  }
}

// The images of a split, and where each source's begin.
struct JoinedSources {
  Dataset dataset;
  std::vector<std::size_t> starts = {0};
};

JoinedSources read_split(const std::vector<Source>& sources, Errors& errors) {
  std::vector<Dataset> parts(sources.size());
  for (std::size_t i = 0; i < parts.size(); ++i) errors.attempt([&] { parts[i] = load_dataset({sources[i]}); });
  errors.attempt([&] { require_distinct(sources, parts); });
  JoinedSources joined;
  for (const Dataset& part : parts) joined.starts.push_back(joined.starts.back() + part.images.size());
  joined.dataset = join_datasets(std::move(parts), sources);
  return joined;
}

// Divides each source between data.train and data.val, by lists beside the config. Returns how many images are held
// out.
std::size_t divide_sources(const JoinedSources& all, std::uint32_t seed, const fs::path& config, DataOptions& data,
                           FileTexts& files) {
  const std::vector<bool> held = hold_out(all.dataset, seed);
  const std::vector<Source> sources = std::exchange(data.train, {});
  for (std::size_t index = 0; index < sources.size(); ++index) {
    std::array<std::string, 2> lists;
    for (std::size_t image = all.starts[index]; image < all.starts[index + 1]; ++image) {
      lists[held[image]] += all.dataset.images[image].id.text + "\n";
    }
    for (const bool is_val : {false, true}) {
      if (lists[is_val].empty()) continue;
      Source& source = (is_val ? data.val : data.train).emplace_back(sources[index]);
      if (lists[!is_val].empty()) continue;
      const std::string number = sources.size() == 1 ? "" : std::to_string(index + 1);
      source.list = fs::path(config).replace_extension(fmt::format(".{}{}.txt", is_val ? "val" : "train", number));
      files[source.list] = lists[is_val];
    }
  }
  return std::ranges::count(held, true);
}

// Exports declare categories that nothing belongs to.
std::vector<std::string> classes_in_use(const Dataset& dataset) {
  const std::vector<int> counts = count_by_class(dataset);
  std::vector<std::string> classes;
  for (std::size_t label = 0; label < counts.size(); ++label) {
    if (counts[label] > 0) classes.push_back(dataset.classes[label]);
  }
  return classes;
}

// Labels that no head can train on do not stand in the way of the boxes.
void add_heads(Situation& situation, const Config& given, const Dataset& val) {
  for (const auto& head : given.all_heads) {
    try {
      if (const auto advice = head->advise(situation.train, val)) situation.heads.emplace_back(head, *advice);
    } catch (const InputError& error) {
      say(fmt::format("the {} head is left out: {}", head->facts.noun, error.what()));
    }
  }
}

void shorten_paths(DataOptions& data, const fs::path& config_folder) {
  for (auto* sources : {&data.train, &data.val}) {
    for (Source& source : *sources) {
      for (fs::path* path : {&source.annotations, &source.images, &source.list}) {
        if (!path->empty()) *path = shown_from(data.root, *path);
      }
    }
  }
  data.root = shown_from(config_folder, data.root);
}

std::string train_command_line(const fs::path& config, const Settings& settings) {
  std::string command = fmt::format("{} train {} --out {}", shell_word(program_invocation_name), shell_path(config),
                                    shell_path("runs" / config.stem()));
  for (const std::string& setting : settings) command += " --set " + shell_word(setting);
  return command;
}

}  // namespace

void init_command(const fs::path& folder, const fs::path& config, const CommonOptions& common) {
  if (!fs::is_directory(folder)) reject("{}: not a folder", folder.string());
  if (!config.has_filename()) reject("{}: --out names the config's file, not a folder", config.string());
  const Output out(config);  // a config is there to be edited, so even an earlier one stays
  const Config given = parse_config("", "--set", common.settings);
  const auto asked = given.heads();
  const Splits splits = discover_data(tidy_path(folder), asked.empty() ? "" : asked.back()->facts.coco_field);
  Errors errors;
  const JoinedSources train = read_split(splits.train, errors);
  const Dataset val = read_split(splits.val, errors).dataset;
  std::size_t val_images = val.images.size();
  errors.throw_if_any();

  Situation situation{.data = {tidy_path(folder), splits.train, splits.val, classes_in_use(train.dataset)},
                      .train = train.dataset,

                      .images = static_cast<int>(train.dataset.images.size())};
  if (situation.data.classes.empty()) reject("{}: no object is annotated", splits.train[0].annotations.string());
  add_heads(situation, given, val);
  FileTexts files;
  if (splits.val.empty()) {
    val_images = divide_sources(train, given.seed, config, situation.data, files);
    situation.images -= static_cast<int>(val_images);
  }
  situation.cards = std::max(count_cards(given.device), given.device == DeviceChoice::cuda ? 1 : 0);
  const fs::path config_folder = tidy_path(config).parent_path();
  if (!given.weights.empty()) {
    situation.trained = read_model_config(TensorFile(choose_model_file(given.weights).path));
    situation.weights = shown_from(config_folder, given.weights);
  }
  shorten_paths(situation.data, config_folder);
  const std::string yaml = starter_yaml(situation);
  if (!files.empty() && is_stream(config)) {
    reject("{} is not a file, and the lists of held-out images go beside the config: choose another --out",
           config.string());
  }
  std::vector<Output> lists;
  for (const auto& [path, text] : files) lists.emplace_back(path);
  for (const auto& [list, file] : std::views::zip(lists, files)) list.write(file.second);
  out.write(yaml);

  for (const fs::path& path : splits.unused) say("not used: " + path.string());
  const std::string next = train_command_line(config, common.settings);
  if (common.json) {
    fmt::print("{}", json_line({{"config", config.string()},
                                {"classes", situation.data.classes},
                                {"train_images", situation.images},
                                {"val_images", val_images},
                                {"next", next}}));
    return;
  }
  fmt::print("Found {} data with {} class{}: {} images to train on, and {} {}.\n", format_of(splits.train[0]).name,
             situation.data.classes.size(), situation.data.classes.size() == 1 ? "" : "es", situation.images,
             val_images, splits.val.empty() ? "held out for validation" : "for validation");
  fmt::print("Wrote {}. Next:\n  {}\n", config.string(), next);
}

}  // namespace cairn
