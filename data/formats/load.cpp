#include <ranges>
#include <set>

#include "data/copies.h"
#include "data/formats/source.h"
#include "data/hold_out.h"
#include "data/names.h"
#include "data/text.h"

namespace cairn {
namespace {

// Where a folder has label files of its own, its subfolders such as test/ are kept back, whether or not they are used.
std::vector<fs::path> other_splits_inside(const fs::path& folder) {
  std::vector<fs::path> others;
  bool has_files = false;
  std::error_code is_file;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, is_file)) {
    has_files |= !entry.is_directory() && !is_hidden(entry);
    const Split split = entry.is_directory() ? split_named_by(entry.path().filename()) : Split::unnamed;
    if ((split == Split::val || split == Split::test) && split != split_named_by(folder.filename()))
      others.push_back(entry);
  }
  return has_files ? others : std::vector<fs::path>();
}

bool is_divided(const Source& source) {
  return !source.list.empty() && !source.other_list.empty() && source.list != source.other_list;
}

// As after a new export from Roboflow, which renames every file.
bool has_copy_of(const Dataset& dataset, const std::unordered_map<std::string, Side>& listed) {
  const auto originals = listed | std::views::keys | std::views::transform(original_name) | std::ranges::to<std::set>();
  return std::ranges::any_of(dataset.images,
                             [&](const ImageRecord& image) { return originals.contains(original_name(image.name)); });
}

// Reads the splits of one config. A source that the two divide is read once.
class SplitReader {
 public:
  SplitReader(std::vector<Source> all, Errors& errors) : all_(std::move(all)), errors_(errors) {}

  // Training takes its images away, so it comes last.
  std::vector<Dataset> read(const std::vector<Source>& sources) {
    std::vector<Dataset> parts(sources.size());
    std::vector<Divided> divided;
    for (auto [source, part] : std::views::zip(sources, parts)) {
      errors_.attempt([&] {
        if (is_divided(source)) {
          divided.push_back({source, whole(source), part});
        } else if (part = read_one(source); source.begun_with) {
          part = take(part, source, as_begun(part, source));
        }
      });
    }
    errors_.attempt([&] { divide(divided); });
    return parts;
  }

 private:
  struct Divided {
    const Source& source;
    Dataset& whole;
    Dataset& part;
  };

  Dataset read_one(Source source) {
    for (const Source& other : all_) {
      const std::string outer = source.annotations / "";
      const std::string& path = other.annotations.native();
      if (path.starts_with(outer) && path != outer) source.nested.emplace_back(path);
    }
    if (source.list.empty()) source.nested.append_range(other_splits_inside(source.annotations));
    Dataset part = read_source(source, errors_);
    for (const Problem& problem : part.problems) errors_.note("left out: " + describe(problem));
    return part;
  }

  Dataset& whole(Source source) {
    const std::pair key(source.annotations, source.images);
    source.list.clear();
    return wholes_.contains(key) ? wholes_.at(key) : wholes_[key] = read_one(source);
  }

  // Copies of one image may lie in several sources, so all are divided together.
  void divide(const std::vector<Divided>& divided) const {
    std::vector<const ImageRecord*> images;
    std::vector<Side> sides;
    std::vector<ImageRecord> gone;  // listed images that are no longer there, whose copies may be
    std::vector<Side> sides_of_gone;
    for (const auto& [source, whole, part] : divided) {
      if (source.begun_with) continue;
      std::unordered_map<std::string, Side> listed;
      for (const bool is_val : {true, false}) {
        for_each_listed(is_val == source.is_val ? source.list : source.other_list, [&](std::string_view line, int) {
          listed[composed(parse_path(trim(line, "\"")).string())] = is_val ? Side::val : Side::train;
        });
      }
      std::set<std::string> found;
      for (const ImageRecord& image : whole.images) {
        const auto line = listed.find(composed(trim(image.name, " \t,;\"")));
        images.push_back(&image);
        sides.push_back(line == listed.end() ? Side::unknown : line->second);
        if (line != listed.end()) found.insert(line->first);
      }
      for (const auto& [name, side] : listed) {
        if (found.contains(name)) continue;
        gone.push_back({.path = source.images / name, .name = name});
        sides_of_gone.push_back(side);
      }
      if (found.empty() && !whole.images.empty() && !has_copy_of(whole, listed)) {
        reject("{}: the list names no annotated image", source.list.string());
      }
    }
    for (const ImageRecord& image : gone) images.push_back(&image);
    sides.append_range(sides_of_gone);
    place_new_images(images, sides);

    auto side = sides.begin();
    for (const auto& [source, whole, part] : divided) {
      std::vector<int> chosen;
      if (source.begun_with) chosen = as_begun(whole, source);
      for (int i = 0; !source.begun_with && i < std::ssize(whole.images); ++i) {
        if ((*side++ == Side::val) == source.is_val) chosen.push_back(i);
      }
      part = take(whole, source, chosen);
    }
  }

  // Lists the images that the run never had among the problems.
  std::vector<int> as_begun(Dataset& whole, const Source& source) const {
    std::multimap<std::string_view, int> by_name;  // two ids may share a file
    for (int i = 0; i < std::ssize(whole.images); ++i) by_name.emplace(whole.images[i].name, i);
    std::vector<int> chosen;
    for (const std::string& name : *source.begun_with) {
      const auto found = by_name.lower_bound(name);
      if (found != by_name.end() && found->first == name) chosen.push_back(by_name.extract(found).mapped());
    }
    for (const Source& other : all_) {
      if (!is_divided(source) || other.list != source.other_list || !other.begun_with) continue;
      for (const std::string& name : *other.begun_with) by_name.erase(name);
    }
    if (!by_name.empty() && !(source.is_val && is_divided(source))) {
      whole.problems.push_back({source.annotations,
                                fmt::format("{} images such as {}", by_name.size(), by_name.begin()->first),
                                "a run keeps the images that it began with, and a new run takes these too"});
    }
    return chosen;
  }

  // Some of a source's images, with their problems. Training also gets those of no image.
  static Dataset take(Dataset& whole, const Source& source, const std::vector<int>& chosen) {
    std::vector<ImageRecord> images = std::exchange(whole.images, {});
    Dataset part = whole;
    std::vector<bool> is_chosen(images.size());
    for (const int image : chosen) is_chosen[image] = true;
    // A problem is known by its file, and by its image's id if the file has several.
    std::map<std::pair<std::string, std::string>, bool> owners;
    const Format* format = part.problems.empty() ? nullptr : &format_of(source);
    for (std::size_t i = 0; i < images.size() && format != nullptr; ++i) {
      const fs::path file = format->annotation_file(source, images[i]);
      owners[{file, file == source.annotations ? images[i].id.text : ""}] = is_chosen[i];
    }
    std::erase_if(part.problems, [&](const Problem& problem) {
      const auto owner = owners.find({problem.file, problem.image});
      return owner == owners.end() ? source.is_val && is_divided(source) : !owner->second;
    });
    for (const int image : chosen) part.images.push_back(source.is_val ? images[image] : std::move(images[image]));
    if (source.is_val) whole.images = std::move(images);
    return part;
  }

  std::vector<Source> all_;
  Errors& errors_;
  std::map<std::pair<fs::path, fs::path>, Dataset> wholes_;
};

}  // namespace

Dataset load_dataset(const std::vector<Source>& sources, const std::vector<std::string>& classes) {
  Errors errors;
  std::vector<Dataset> parts = SplitReader(sources, errors).read(sources);
  errors.throw_if_any();
  return join_datasets(std::move(parts), sources, classes);
}

Data load_data(const DataOptions& options) {
  Errors errors;
  std::vector<Source> all = options.train;
  all.append_range(options.val);
  SplitReader reader(all, errors);
  std::vector<Dataset> val = reader.read(options.val);
  std::vector<Dataset> train = reader.read(options.train);
  errors.throw_if_any();
  Data data{join_datasets(std::move(train), options.train, options.classes)};
  if (!val.empty()) data.val = join_datasets(std::move(val), options.val, data.train.classes);
  return data;
}

}  // namespace cairn
