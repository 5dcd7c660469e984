#include <cerrno>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "data/formats/slips.h"
#include "data/hold_out.h"
#include "data/survey.h"
#include "engine/config/setting.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/console.h"
#include "engine/io/output.h"
#include "tools/cli/commands.h"
#include "tools/cli/starter.h"
#include "tools/cli/yaml_edit.h"
#include "tools/config/keys.h"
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

// The settings of --set, over a config that may be incomplete.
struct Given {
  explicit Given(const Settings& settings, DataOptions data = {}) {
    config.data = std::move(data);
    for (const std::string& setting : settings) {
      apply_setting(config, Setting::from_argument(setting), [&](const Key& key) { names[key.name] = key.show(); });
    }
  }

  std::optional<std::string> text(const std::string& key) const {
    return names.contains(key) ? std::optional(names.at(key)) : std::nullopt;
  }

  template <class T>
  std::optional<T> value(const std::string& key, const T& value) const {
    return names.contains(key) ? std::optional(value) : std::nullopt;
  }

  Config config;
  std::map<std::string, std::string> names;  // of the keys that were set, with their values
};

// The data that is found in the folder, or that the settings name there.
DataOptions choose_data(const fs::path& folder, const Settings& settings, const Config& given) {
  DataOptions data;
  if (given.data.train.empty() || given.data.train[0].annotations.empty() || given.data.train[0].images.empty()) {
    const auto asked = given.heads();
    const Splits splits = discover_data(folder, asked.empty() ? "" : asked.back()->facts.coco_field);
    for (const fs::path& path : splits.unused) say("not used: " + path.string());
    data = {.train = splits.train, .val = splits.val};
  }
  data = Given(settings, data).config.data;
  data.root = folder;
  if (data.train.empty()) reject("--set: data.train is empty");
  anchor_sources(data, "--set");
  return data;
}

// Two files on the same images are versions of one set, and only the user knows which is meant.
void require_distinct(const std::vector<Source>& sources, const Dataset& dataset) {
  std::unordered_map<std::string_view, int> owners;
  for (const ImageRecord& record : dataset.images) {
    const int owner = owners.try_emplace(record.path.native(), record.source).first->second;
    if (owner == record.source) continue;
    reject("{} and {} both annotate {}: move one of them out of the folder", sources[owner].annotations.string(),
           sources[record.source].annotations.string(), record.path.string());
  }
}

// Divides each source between data.train and data.val, by lists beside the config.
void divide_sources(const Dataset& all, const std::vector<Side>& sides, const fs::path& config, DataOptions& data,
                    FileTexts& files) {
  const std::vector<Source> sources = std::exchange(data.train, {});
  std::vector<std::array<std::string, 2>> lists(sources.size());
  for (const auto [image, side] : std::views::zip(all.images, sides)) {
    // A new export may give the images other ids. A source with a list of its own takes no new images.
    lists[image.source][side == Side::val] += (sources[image.source].list.empty() ? image.name : image.id.text) + "\n";
  }
  for (const auto [index, whole] : std::views::enumerate(sources)) {
    const auto list_of = [&](bool is_val) {
      const std::string number = sources.size() == 1 ? "" : std::to_string(index + 1);
      return tidy_path(config).replace_extension(fmt::format(".{}{}.txt", is_val ? "val" : "train", number));
    };
    for (const bool is_val : {false, true}) {
      if (!whole.list.empty() && lists[index][is_val].empty()) continue;
      Source& source = (is_val ? data.val : data.train).emplace_back(whole);
      source.list = list_of(is_val);
      source.other_list = whole.list.empty() ? list_of(!is_val) : "";
      files[source.list] = lists[index][is_val];
    }
  }
}

// Moves the held-out images into a data set of their own.
Dataset take_held_out(Dataset& all, const std::vector<Side>& sides) {
  Dataset val{
      .classes = all.classes, .category_ids = all.category_ids, .is_voc = all.is_voc, .has_masks = all.has_masks};
  std::vector<ImageRecord> images = std::exchange(all.images, {});
  for (auto [image, side] : std::views::zip(images, sides))
    (side == Side::val ? val : all).images.push_back(std::move(image));
  return val;
}

// Exports declare categories that nothing belongs to.
void drop_unused_classes(Data& data) {
  const std::vector<int> counts = count_by_class(data.train);
  const std::vector<std::string> names = data.train.classes;
  for (Dataset* dataset : {&data.train, data.val ? &*data.val : nullptr}) {
    if (dataset == nullptr) continue;
    std::vector<int> labels;
    dataset->classes.clear();
    for (const auto [name, count] : std::views::zip(names, counts)) {
      labels.push_back(count > 0 ? static_cast<int>(dataset->classes.size()) : -1);
      if (count > 0) dataset->classes.push_back(name);
    }
    for (ImageRecord& image : dataset->images) {
      for (Object& object : image.objects) {
        if (labels[object.label] < 0) ++dataset->other_classes[names[object.label]];
        object.label = labels[object.label];
      }
      std::erase_if(image.objects, [](const Object& object) { return object.label < 0; });
    }
  }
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
      for (fs::path* path : {&source.annotations, &source.images, &source.list, &source.other_list, &source.names}) {
        if (!path->empty()) *path = shown_from(data.root, *path);
      }
    }
  }
  data.root = shown_from(config_folder, data.root);
}

// Writes each key that the settings name or change. The sources and the classes have had them already.
void write_settings(std::string& yaml, const fs::path& file, const Settings& settings, const Given& given) {
  Config before = parse_config(yaml, file);
  Config after = parse_config(yaml, file, settings);
  const std::vector<Key> old_keys = keys_of(before);
  const std::vector<Key> keys = keys_of(after);
  for (const Key& key : keys) {
    const auto old = std::ranges::find(old_keys, key.name, &Key::name);  // another backbone has other keys
    const bool is_written =
        key.name == "data.train" || key.name == "data.val" || key.name == "data.classes" || key.name == "model.weights";
    if (!is_written && (given.names.contains(key.name) || old == old_keys.end() || old->show() != key.show()))
      set_in_yaml(yaml, key.name, key.show());
  }
}

std::vector<std::string> warnings_about(const DataOptions& options, const Data& data, bool is_held_out) {
  std::vector<std::string> warnings = find_slips(options, data.train, data.val ? &*data.val : nullptr);
  if (data.val && !is_held_out) warnings.append_range(describe(shared_images(data.train, *data.val), *data.val));
  if (!data.val && is_held_out) {
    warnings.emplace_back(
        "no image is held out, as there are too few that are not copies of each other. No model is scored");
  }
  return warnings;
}

}  // namespace

void init_command(const fs::path& folder, const fs::path& config, const CommonOptions& common) {
  constexpr std::size_t kListedProblems = 10;
  if (!fs::is_directory(folder)) reject("{}: not a folder", folder.string());
  if (!config.has_filename()) reject("{}: --out names the config's file, not a folder", config.string());
  const Output out(config);  // a config is there to be edited, so even an earlier one stays
  const Given settings(common.settings);
  const Config& given = settings.config;
  const DataOptions found = choose_data(tidy_path(folder), common.settings, given);
  Data data = load_data(found);
  require_distinct(found.train, data.train);
  if (data.val) require_distinct(found.val, *data.val);
  require_objects(data.train, found.train[0].annotations);
  if (found.classes.empty()) drop_unused_classes(data);

  Situation situation{
      .data = found,
      .train = data.train,
      .backbone = settings.text("model.backbone.type"),
      .depth = settings.text("model.backbone.depth"),
      .batch = settings.value("solver.batch", given.solver.batch),
      .iterations = settings.names.contains("solver.iterations") ? given.solver.iterations : std::nullopt,
      .epochs = given.solver.epochs};
  situation.data.classes = data.train.classes;
  const Dataset none;
  add_heads(situation, given, data.val ? *data.val : none);
  const bool is_held_out = found.val.empty() && !settings.names.contains("data.val");
  const std::vector<Side> sides = is_held_out ? hold_out(data.train, given.seed) : std::vector<Side>();
  const auto held = std::ranges::count(sides, Side::val);
  FileTexts files;
  if (held > 0) divide_sources(data.train, sides, config, situation.data, files);
  situation.images = static_cast<int>(std::ssize(data.train.images) - held);
  situation.cards = std::max(count_cards(given.device), given.device == DeviceChoice::cuda ? 1 : 0);
  const fs::path config_folder = tidy_path(config).parent_path();
  if (!given.weights.empty()) {
    situation.trained = read_model_config(TensorFile(choose_model_file(given.weights).path));
    situation.weights = shown_from(config_folder, given.weights);
  }
  shorten_paths(situation.data, config_folder);
  std::string yaml = starter_yaml(situation);
  write_settings(yaml, config, common.settings, settings);
  if (!files.empty() && is_stream(config)) {
    reject("{} is not a file, and the lists of held-out images go beside the config: choose another --out",
           config.string());
  }
  std::vector<Output> lists;
  for (const auto& [path, text] : files) lists.emplace_back(path);
  for (const auto& [list, file] : std::views::zip(lists, files)) list.write(file.second);
  out.write(yaml);

  for (const Dataset* split : {&std::as_const(data.train), data.val ? &*data.val : &none}) {
    for (const std::string& line : describe("left out", split->problems, kListedProblems)) say(line);
  }
  DataOptions read = found;
  if (held > 0) {
    data.val = take_held_out(data.train, sides);
    read.val = found.train;
  }
  const std::vector<std::string> warnings = warnings_about(read, data, is_held_out);
  for (const std::string& warning : warnings) say("warning: " + warning);
  const std::size_t val_images = data.val ? data.val->images.size() : 0;
  const std::string next = fmt::format("{} train {} --out {}", shell_word(program_invocation_name), shell_path(config),
                                       shell_path("runs" / config.stem()));
  if (common.json) {
    fmt::print("{}", json_line({{"config", config.string()},
                                {"classes", situation.data.classes},
                                {"train_images", situation.images},
                                {"val_images", val_images},
                                {"warnings", warnings},
                                {"next", next}}));
    return;
  }
  fmt::print("Found {} data with {} class{}: {} images to train on, and {} {}.\n", format_of(found.train[0]).name,
             situation.data.classes.size(), situation.data.classes.size() == 1 ? "" : "es", situation.images,
             val_images, is_held_out ? "held out for validation" : "for validation");
  fmt::print("Wrote {}. Next:\n  {}\n", config.string(), next);
}

}  // namespace cairn
