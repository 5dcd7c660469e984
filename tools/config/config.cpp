#include "tools/config/config.h"

#include <algorithm>

#include "engine/config/setting.h"
#include "engine/io/error.h"
#include "tools/config/keys.h"
#include "tools/config/recipes.h"

namespace cairn {
namespace {

constexpr std::uintmax_t kMaxConfigBytes = 1 << 20;

// A setting replaces the other length that it inherits, so within one file the order would decide.
void require_one_length(const Setting& solver) {
  const auto lengths = std::ranges::count_if(solver.children(), [](const Setting& setting) {
    return (setting.key == "solver.iterations" || setting.key == "solver.epochs") && !setting.is_null();
  });
  if (lengths > 1) reject("{}: give solver.iterations or solver.epochs, not both", solver.place());
}

// `heirs` are the files that have this one as a base.
void apply_file(Config& config, const fs::path& file, std::vector<fs::path> heirs = {}) {
  if (fs::is_regular_file(file) && fs::file_size(file) > kMaxConfigBytes) {
    reject("{}: not a config: it is larger than 1 MiB", file.string());
  }
  const std::vector<Setting> sections = Setting::from_yaml(read_file(file), file).children();
  heirs.push_back(fs::canonical(file));

  const auto base = std::ranges::find(sections, "base", &Setting::key);
  if (base != sections.end() && !base->is_null()) {
    fs::path path = base->absolute_path();
    if (!fs::is_regular_file(path)) path = find_recipe(base->path()).value_or(path);
    if (!fs::exists(path)) reject("{}: the base {} does not exist", base->place(), path.string());
    if (std::ranges::contains(heirs, fs::canonical(path))) {
      reject("{}: the base {} leads back to this file", base->place(), path.string());
    }
    apply_file(config, path, heirs);
  }
  for (const Setting& section : sections) {
    if (section.key == "solver") require_one_length(section);
    if (section.key != "base") apply_setting(config, section);
  }
}

void anchor_split(std::vector<Source>& sources, const std::string& key, const fs::path& root, const fs::path& file) {
  for (Source& source : sources) {
    if (source.annotations.empty()) reject("{}: {}.annotations is not set", file.string(), key);
    if (source.images.empty()) reject("{}: {}.images is not set", file.string(), key);
    source.is_val = key == "data.val";
    for (fs::path* path : {&source.annotations, &source.images, &source.list, &source.other_list, &source.names}) {
      if (!path->empty()) *path = tidy_path(root / *path);
    }
  }
}

// Applies the settings, and checks what involves several keys. `folder` is the default of data.root.
Config finish(Config config, const Settings& settings, const fs::path& file, const fs::path& folder) {
  for (const std::string& argument : settings) apply_setting(config, Setting::from_argument(argument));

  if (config.data.root.empty()) config.data.root = tidy_path(folder);
  anchor_sources(config.data, file);

  const SolverOptions& solver = config.solver;
  if (!solver.iterations && !solver.epochs) reject("{}: set solver.iterations or solver.epochs", file.string());
  if (solver.batch % solver.accumulate != 0) {
    reject("{}: solver.accumulate ({}) must divide solver.batch ({})", file.string(), solver.accumulate, solver.batch);
  }
  if (!std::ranges::is_sorted(config.model.box.stage_ious)) {
    reject("{}: model.box.stage_ious must not fall from one stage to the next", file.string());
  }
  return config;
}

std::string write_keys(Config config, const std::function<bool(const std::string&)>& wanted) {
  std::string yaml;
  std::string previous;
  for (const Key& key : keys_of(config)) {
    // Models from before there was a choice of backbone keep their bytes.
    if (!wanted(key.name) || (key.name == "model.backbone.type" && key.show() == "resnet")) continue;
    std::string indent;
    std::size_t start = 0;
    for (std::size_t dot = 0; (dot = key.name.find('.', start)) != std::string::npos; start = dot + 1) {
      const bool open = previous.starts_with(key.name.substr(0, dot + 1));
      if (!open) yaml += indent + key.name.substr(start, dot - start) + ":\n";
      indent += "  ";
    }
    yaml += indent + key.name.substr(start) + ": " + key.show() + "\n";
    previous = key.name;
  }
  return yaml;
}

std::vector<Difference> compare_keys(const std::vector<Key>& before, const std::vector<Key>& after) {
  std::vector<Difference> found;
  for (const Key& was : before) {
    const auto is = std::ranges::find(after, was.name, &Key::name);  // another backbone has other keys
    if (is == after.end() || was.show() == is->show()) continue;
    const std::vector<Difference> inside = was.parts ? compare_keys(was.parts(), is->parts()) : decltype(found){};
    found.append_range(inside);
    if (inside.empty()) found.push_back({was.name, was.show(), is->show()});
  }
  return found;
}

}  // namespace

void anchor_sources(DataOptions& data, const fs::path& file) {
  anchor_split(data.train, "data.train", data.root, file);
  anchor_split(data.val, "data.val", data.root, file);
}

Config load_config(const fs::path& file, const Settings& settings) {
  const std::optional<fs::path> recipe = fs::is_regular_file(file) ? std::nullopt : find_recipe(file);
  if (!recipe && !fs::exists(file) && !file.has_extension()) {
    reject("{}: no such file, nor one of the recipes: {}", file.string(), recipe_names());
  }
  Config config;
  apply_file(config, recipe.value_or(file));
  return finish(config, settings, file, recipe ? fs::current_path() : fs::absolute(file).parent_path());
}

Config parse_config(const std::string& yaml, const fs::path& file, const Settings& settings) {
  Config config;
  apply_setting(config, Setting::from_yaml(yaml, file));
  return finish(config, settings, file, fs::current_path());
}

std::string to_yaml(const Config& config) {
  return write_keys(config, [](const std::string&) { return true; });
}

std::string model_yaml(const Config& config) {
  return write_keys(config, [&](const std::string& key) {
    if (key == "input.range") return config.input.range.is_chosen();
    return key == "data.classes" || key.starts_with("input.") ||
           (key.starts_with("model.") && !key.ends_with("weights"));
  });
}

std::vector<Difference> differences(const Config& before, const Config& after) {
  std::array configs{before, after};
  return compare_keys(keys_of(configs[0]), keys_of(configs[1]));
}

}  // namespace cairn
