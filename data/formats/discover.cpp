#include "data/formats/discover.h"

#include <map>
#include <set>
#include <tuple>

#include <pugixml.hpp>

#include "data/formats/json_file.h"
#include "data/formats/source.h"
#include "data/image/image.h"
#include "data/text.h"

namespace cairn {
namespace {

constexpr int kDeepestFolder = 6;
constexpr std::size_t kNamesToTry = 200;  // of a source's images, to find their folder

enum class Split { unnamed, train, trainval, val, test };

// By the last word of the path that names one: "val2017" does, and "valves" does not.
Split split_named_by(const fs::path& path) {
  static const std::map<std::string, Split> kWords = {
      {"train", Split::train}, {"training", Split::train}, {"trainval", Split::trainval}, {"val", Split::val},
      {"valid", Split::val},   {"validation", Split::val}, {"minival", Split::val},       {"eval", Split::val},
      {"test", Split::test},   {"testing", Split::test},   {"trainset", Split::train},    {"valset", Split::val},
      {"testset", Split::test}};
  Split split = Split::unnamed;
  Split previous = split;
  std::string word;
  for (const char letter : lower_case(path.string()) + '/') {
    if (letter >= 'a' && letter <= 'z') {
      word += letter;
      continue;
    }
    const auto found = kWords.find(std::exchange(word, {}));
    const Split named = found == kWords.end() ? Split::unnamed : found->second;
    if (named != Split::unnamed) split = previous == Split::train && named == Split::val ? Split::trainval : named;
    previous = letter == '/' ? Split::unnamed : named;
  }
  return split;
}

// Every path here is relative to the root.
struct Inventory {
  explicit Inventory(fs::path folder) : root(std::move(folder)) {
    for (std::vector<fs::path> level = {""}; !level.empty();) level = add(level);
  }

  fs::path root;
  std::vector<fs::path> json_files;
  std::map<fs::path, std::vector<fs::path>> xml_files;       // by folder
  std::unordered_multimap<std::string, std::string> images;  // by stem

 private:
  // Returns the folders inside these. Links are followed, each to one visit.
  std::vector<fs::path> add(const std::vector<fs::path>& folders) {
    std::vector<fs::path> deeper;
    for (const fs::path& folder : folders) {
      if (!visited_.insert(fs::canonical(root / folder)).second) continue;
      for (const fs::path& name : list_folder(root / folder)) {
        const std::string extension = lower_case(name.extension().string());
        std::error_code ignored;
        if (has_image_extension(name)) {
          images.emplace(name.stem().string(), (folder / name).string());
        } else if (extension == ".json") {
          json_files.push_back(folder / name);
        } else if (extension == ".xml") {
          xml_files[folder].push_back(name);
        } else if (std::distance(folder.begin(), folder.end()) < kDeepestFolder &&
                   fs::is_directory(root / folder / name, ignored)) {
          deeper.push_back(folder / name);
        }
      }
    }
    return deeper;
  }

  std::set<fs::path> visited_;
};

// In the order of preference: the first kind that a folder holds is used.
enum class Format { wanted_coco, coco, voc, other_coco };

struct Candidate {
  Format format = Format::coco;
  Split split = Split::unnamed;
  Source source;
  std::vector<fs::path> names;  // of its images
};

void add_coco_candidate(const Inventory& inventory, const fs::path& path, std::string_view wanted,
                        std::vector<Candidate>& candidates) {
  std::optional<JsonFile> file;
  try {
    file.emplace(inventory.root / path);
  } catch (const InputError&) {
    // Broken annotations must be named, but any other JSON file may be as it likes.
    const std::string text = read_file(inventory.root / path, kMaxJsonBytes);
    if (text.contains("\"file_name\"") || text.contains("\"image_id\"")) throw;
    return;
  }
  if (!file->has_list("images") || !file->has_list("annotations") || !file->has_list("categories")) return;

  Candidate& candidate = candidates.emplace_back(Candidate{Format::coco, split_named_by(path), {path}});
  file->for_each("images", [&](Json item, std::size_t) {
    const std::optional<Json> name = find_field(item, "file_name");
    if (name && name->is_string()) candidate.names.push_back(parse_path(name->get_string().value()));
  });
  // Detections, and COCO's other tasks, lie beside the instances.
  std::size_t objects = 0;
  bool scored = true;
  bool is_wanted = false;
  file->for_each("annotations", [&](Json item, std::size_t) {
    ++objects;
    is_wanted = is_wanted || (!wanted.empty() && find_field(item, wanted));
    scored = scored && find_field(item, "score") && as_number(get_field(item, "score"), "a score") != 1;
  });
  const auto is_named = [name = path.filename().string()](const char* task) { return name.starts_with(task); };
  const bool other_task =
      std::ranges::any_of(std::array{"person_keypoints", "densepose", "panoptic", "stuff"}, is_named);
  if (objects == 0 || scored || other_task) candidate.format = Format::other_coco;
  if (is_wanted && !scored) candidate.format = Format::wanted_coco;
}

// Of each split, the list that has just its name, or else the first list for one class, such as cat_train.txt.
std::map<Split, fs::path> find_voc_lists(const fs::path& root, const fs::path& annotations) {
  const fs::path folder = annotations.parent_path() / "ImageSets/Main";
  std::map<Split, fs::path> lists;
  if (!fs::is_directory(root / folder)) return lists;
  for (const fs::path& name : list_folder(root / folder)) {
    const std::string stem = name.stem().string();
    const Split split = split_named_by(stem.substr(stem.rfind('_') + 1));
    if (split == Split::unnamed || name.extension() != ".txt") continue;
    if (trim(read_file(root / folder / name, kMaxListBytes)).empty()) continue;
    if (!lists.contains(split) || !stem.contains('_')) lists[split] = folder / name;
  }
  return lists;
}

void add_voc_candidates(const Inventory& inventory, const fs::path& folder, std::vector<Candidate>& candidates) {
  std::vector<fs::path> names;
  const std::vector<fs::path>& files = inventory.xml_files.at(folder);
  for (std::size_t i = 0; i < files.size(); i += 1 + files.size() / kNamesToTry) {
    const std::string bytes = read_file(inventory.root / folder / files[i], kMaxXmlBytes);
    pugi::xml_document document;
    document.load_buffer(bytes.data(), bytes.size());  // a broken file keeps what was read
    if (!document.child("annotation")) continue;
    const fs::path stated = parse_path(document.child("annotation").child_value("filename"));
    const std::string stem = files[i].stem().string();
    names.push_back(image_stem(stated) != stem && inventory.images.contains(stem) ? fs::path(stem) : stated.filename());
  }
  if (names.empty()) return;
  std::map<Split, fs::path> lists = find_voc_lists(inventory.root, folder);
  if (lists.empty()) lists[split_named_by(folder)] = "";
  for (const auto& [split, list] : lists) candidates.push_back({Format::voc, split, {folder, "", list}, names});
}

// Splits often reuse names such as 1.jpg, and masks have those of their images, so a folder's own name counts too.
fs::path find_image_folder(const Inventory& inventory, const Candidate& candidate) {
  struct Votes {
    int found = 0;
    int with_extension = 0;
  };
  std::map<fs::path, Votes> folders;
  int tried = 0;
  for (std::size_t i = 0; i < candidate.names.size(); i += 1 + candidate.names.size() / kNamesToTry, ++tried) {
    const fs::path& name = candidate.names[i];
    for (auto [image, end] = inventory.images.equal_range(image_stem(name)); image != end; ++image) {
      const fs::path path = image->second;
      fs::path folder = path.parent_path();
      for (fs::path stated = name.parent_path(); !folder.empty() && stated.filename() == folder.filename();
           stated = stated.parent_path()) {
        folder = folder.parent_path();
      }
      ++folders[folder].found;
      folders[folder].with_extension += path.filename() == name.filename();
    }
  }
  const fs::path& annotations = candidate.source.annotations;
  if (folders.empty()) {
    reject("{}: none of its images are below {}", (inventory.root / annotations).string(), inventory.root.string());
  }
  const auto merit = [&](const auto& entry) {
    const auto& [folder, votes] = entry;
    const Split split = split_named_by(folder);
    const auto parting = std::mismatch(folder.begin(), folder.end(), annotations.begin(), annotations.end()).first;
    return std::tuple(2 * votes.found > tried, split == candidate.split || split == Split::unnamed,
                      std::distance(folder.begin(), parting), split == candidate.split, std::min(votes.found, tried),
                      votes.with_extension, lower_case(folder.filename().string()).ends_with("images"));
  };
  return std::ranges::max_element(folders, {}, merit)->first;
}

}  // namespace

Splits discover_data(const fs::path& folder, std::string_view wanted) {
  const Inventory inventory(folder);
  std::vector<Candidate> candidates;
  Errors errors;
  for (const fs::path& path : inventory.json_files) {
    errors.attempt([&] { add_coco_candidate(inventory, path, wanted, candidates); });
  }
  for (const auto& entry : inventory.xml_files) {
    errors.attempt([&] { add_voc_candidates(inventory, entry.first, candidates); });
  }
  errors.throw_if_any();
  if (candidates.empty()) {
    reject("{}: it holds no COCO JSON file and no Pascal VOC XML files; export the labels in one of these formats",
           folder.string());
  }

  const Format format = std::ranges::min_element(candidates, {}, &Candidate::format)->format;
  const auto first_present = [&](std::initializer_list<Split> order) -> std::optional<Split> {
    for (const Split split : order) {
      const auto matches = [&](const Candidate& one) { return one.format == format && one.split == split; };
      if (std::ranges::any_of(candidates, matches)) return split;
    }
    return std::nullopt;
  };
  const Split train = *first_present({Split::train, Split::trainval, Split::unnamed, Split::val, Split::test});
  std::optional<Split> val;
  if (train == Split::train || train == Split::unnamed) val = first_present({Split::val, Split::test});
  if (train == Split::trainval || train == Split::val) val = first_present({Split::test});

  Splits splits;
  for (const Candidate& candidate : candidates) {
    const auto& [annotations, images, list, remembered] = candidate.source;
    if (candidate.format != format || (candidate.split != train && candidate.split != val)) {
      splits.unused.push_back(folder / (list.empty() ? annotations : list));
      continue;
    }
    (candidate.split == train ? splits.train : splits.val)
        .push_back({folder / annotations, folder / find_image_folder(inventory, candidate),
                    list.empty() ? list : folder / list});
  }
  return splits;
}

}  // namespace cairn
