// YOLO: a text file for each image, with a line for each object, in fractions of the image. Another file names the
// classes and may give the splits: Ultralytics' data.yaml, Darknet's .data and .names, or classes.txt.

#include <ranges>
#include <set>

#include <simdjson.h>
#include <yaml-cpp/yaml.h>

#include "data/formats/label_files.h"
#include "data/image/image.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

// What the numbers in the label files mean.
struct Legend {
  std::map<int, std::string> classes;  // empty where they have no names
  Skeleton skeleton;
  std::size_t values_per_keypoint = 3;  // or 2, without a visibility
};

int parse_class_number(std::string_view text) {
  const std::optional<double> number = to_number(text);
  if (!number || *number < 0 || *number != std::floor(*number)) reject("\"{:.40}\" is not a class's number", text);
  if (*number >= kMaxClasses) reject("class {} is past the limit of {} classes", *number, kMaxClasses);
  return static_cast<int>(*number);
}

bool is_yaml(const fs::path& path) { return has_extension(path, ".yaml") || has_extension(path, ".yml"); }

template <class Read>
auto read_yaml(const fs::path& path, const Read& read) {
  const std::string text = read_file(path, kMaxNamesBytes);
  try {
    return with_place([&] { return path.string(); }, [&] { return read(YAML::Load(text)); });
  } catch (const YAML::Exception& error) {
    reject("{}: line {}: {}", path.string(), error.mark.line + 1, error.msg);
  }
}

void read_pose_keys(const YAML::Node& yaml, Legend& legend) {
  const auto shape = yaml["kpt_shape"].as<std::vector<int>>();
  if (shape.size() != 2 || shape[0] < 1 || shape[0] > kMaxPosePoints || shape[1] < 2 || shape[1] > 3) {
    reject("kpt_shape should be [keypoints, 2 or 3], with at most {} keypoints", kMaxPosePoints);
  }
  legend.values_per_keypoint = shape[1];
  std::vector<std::string>& names = legend.skeleton.names;
  // They are given for each class, and Cairn's classes share one list.
  if (const YAML::Node given = yaml["kpt_names"]; given && given.size() > 0) {
    names = (given.IsMap() ? given.begin()->second : given).as<std::vector<std::string>>(names);
  }
  if (std::ssize(std::set(names.begin(), names.end())) != shape[0] || std::ssize(names) != shape[0]) {
    names.clear();
    while (std::ssize(names) < shape[0]) names.push_back(std::to_string(names.size() + 1));
  }
  if (!yaml["flip_idx"] || yaml["flip_idx"].size() == 0) return;
  const auto twins = yaml["flip_idx"].as<std::vector<std::size_t>>();
  Skeleton::Pairs& swaps = legend.skeleton.swaps.emplace();
  for (std::size_t i = 0; i < twins.size(); ++i) {
    if (twins.size() != names.size() || twins[i] >= twins.size() || twins[twins[i]] != i) {
      reject("flip_idx should give each of the {} keypoints its twin, counting from 0", names.size());
    }
    if (i < twins[i]) swaps.push_back({names[i], names[twins[i]]});
  }
}

Legend read_legend(const fs::path& path) {
  Legend legend;
  if (path.empty()) return legend;
  const auto add = [&](int number, std::string_view text) {
    if (!simdjson::validate_utf8(text)) reject("the name of class {} is not UTF-8; save the file as UTF-8", number);
    if (number >= kMaxClasses) reject("there are more than the limit of {} classes", kMaxClasses);
    const std::string name = parse_class_name(text);
    if (!legend.classes.emplace(number, name.empty() ? std::to_string(number) : name).second) {
      reject("class {} has two names", number);
    }
  };
  if (!is_yaml(path)) {
    const std::string bytes = read_file(path, kMaxNamesBytes);
    // Tools disagree on whether a blank line takes a number, unless each line has one after it.
    std::vector<int> lines;
    for_each_line(utf8_text(bytes, path), [&](std::string_view line, int number) {
      with_place([&] { return path.string(); },
                 [&] {
                   if (lines.size() > 1 && number - lines.back() != lines[1] - lines[0]) {
                     reject("line {} is blank: delete it, or name its class",
                            (lines[1] - lines[0] > 1 ? lines[0] : lines.back()) + 1);
                   }
                   add(static_cast<int>(lines.size()), trim(line, "\""));
                   lines.push_back(number);
                 });
    });
    return legend;
  }
  read_yaml(path, [&](const YAML::Node& yaml) {
    const YAML::Node names = yaml["names"];
    if (names ? names.IsScalar() : !yaml["nc"]) reject("names should list the classes, as in [cat, dog]");
    const auto text = [](const YAML::Node& name) { return name.IsNull() ? "" : name.as<std::string>(); };
    for (const auto& item : names) {
      if (names.IsMap()) add(parse_class_number(text(item.first)), text(item.second));
      if (names.IsSequence()) add(static_cast<int>(legend.classes.size()), text(item));
    }
    if (yaml["kpt_shape"] && !yaml["kpt_shape"].IsNull()) read_pose_keys(yaml, legend);
  });
  return legend;
}

// Fields are parted by blanks or semicolons, and then a comma inside one is a decimal mark. Or else by commas.
std::vector<std::string> split_row(std::string_view line) {
  const auto split = [&](std::string_view separators) {
    std::vector<std::string> fields;
    fields.reserve(6);
    for (std::string_view rest = line; !(rest = trim(rest, separators)).empty();) {
      const std::string_view field = rest.substr(0, rest.find_first_of(separators));
      if (const std::string_view bare = trim(field, ",\""); !bare.empty()) {
        std::ranges::replace(fields.emplace_back(bare), ',', '.');
      }
      rest.remove_prefix(field.size());
      if (fields.size() > 2 * kMaxPointsInObject + 2) {
        reject_past_limit("its polygon has more than the limit of {} points", kMaxPointsInObject);
      }
    }
    return fields;
  };
  constexpr std::string_view kBlanks = " \t;\xC2\xA0";  // the last two bytes are a no-break space
  line = line.substr(0, line.find('#'));
  std::vector<std::string> fields = split(kBlanks);
  return fields.size() < 5 && line.contains(',') ? split(std::string(kBlanks) + ',') : fields;
}

double in_pixels(double fraction, int side) {
  // Labels overshoot their image by a little, but not by half of it.
  if (fraction < -0.5 || fraction > 1.5)
    reject("{} is not a fraction of the image, as YOLO's coordinates are", fraction);
  return fraction * side;
}

std::vector<Keypoint> read_keypoints(std::span<const double> values, std::size_t each, Size image) {
  std::vector<Keypoint> keypoints;
  for (const auto point : values | std::views::chunk(each)) {
    const bool is_placed = point[0] >= 0 && point[1] >= 0 && point[0] + point[1] > 0;
    const double visibility = each == 3 ? std::min(std::ceil(point[2]), 2.0) : is_placed ? 2 : 0;
    Keypoint& keypoint = keypoints.emplace_back();
    if (visibility > 0) keypoint = {in_pixels(point[0], image.width), in_pixels(point[1], image.height), visibility};
  }
  return keypoints;
}

// Every third value is then a visibility. An odd count could otherwise be a polygon and a confidence.
bool looks_like_pose(std::span<const double> values) {
  if (values.size() < 7 || values.size() % 3 != 1) return false;
  const auto thirds = values.subspan(6) | std::views::stride(3);
  const auto is_flag = [](double value) { return value == 0 || value == 1; };
  return std::ranges::contains(thirds, 2.0) ||
         (values.size() % 2 == 1 && values.size() > 7 && std::ranges::all_of(thirds, is_flag));
}

// A box by its centre and size, which keypoints may follow, or a polygon. One more value at the end is a confidence.
Object read_yolo_object(std::span<const double> values, const Legend& legend, Size image) {
  const std::size_t pose = legend.skeleton.names.size() * legend.values_per_keypoint;
  const auto has = [&](std::size_t count) { return values.size() == count || values.size() == count + 1; };
  Object object;
  if (has(4) || has(4 + pose)) {
    const double x = in_pixels(values[0], image.width);
    const double y = in_pixels(values[1], image.height);
    const double width = std::copysign(in_pixels(std::abs(values[2]), image.width), values[2]);
    const double height = std::copysign(in_pixels(std::abs(values[3]), image.height), values[3]);
    set_corners(object, {x - width / 2, y - height / 2, x + width / 2, y + height / 2});
    if (!has(4)) object.keypoints = read_keypoints(values.subspan(4, pose), legend.values_per_keypoint, image);
  } else if (values.size() < 4 || pose > 0) {
    reject("it has {} numbers after the class, and should have {}", values.size(), 4 + pose);
  } else if (looks_like_pose(values)) {
    reject("it has keypoints, so data.yaml needs kpt_shape: [{}, 3]", (values.size() - 4) / 3);
  } else {
    Polygon polygon(values.size() / 2);
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      polygon[i] = {polygon_coordinate(in_pixels(values[2 * i], image.width)),
                    polygon_coordinate(in_pixels(values[2 * i + 1], image.height))};
    }
    set_polygons(object, {std::move(polygon)});
  }
  object.area = measure_area(object);
  return object;
}

std::string read_yolo_class(const std::string& field, const Legend& legend, const fs::path& names) {
  if (!to_number(field) && std::ranges::contains(legend.classes | std::views::values, field)) return field;
  const int number = parse_class_number(field);
  if (legend.classes.empty()) return std::to_string(number);
  const auto found = legend.classes.find(number);
  if (found == legend.classes.end()) reject("class {} has no name in {}, which counts from 0", number, names.string());
  return found->second;
}

void read_yolo_rows(LabelFile& file, const Legend& legend, const fs::path& names) {
  const std::string bytes = read_file(file.path, kMaxLabelBytes);
  const std::string_view text = utf8_text(bytes, file.path);
  const auto read_row = [&](std::string_view line, int number) {
    const std::string place = "line " + std::to_string(number);
    file.attempt(place, [&](std::string& name) {
      const std::vector<std::string> fields = split_row(line);
      if (fields.empty()) return;
      name = read_yolo_class(fields[0], legend, names);
      std::vector<double> values;
      values.reserve(fields.size());
      for (const std::string& field : fields | std::views::drop(1))
        values.push_back(parse_number(field, "a coordinate"));
      file.add(place, name, read_yolo_object(values, legend, file.record.size));
    });
  };
  with_place([&] { return file.path.string(); }, [&] { for_each_line(text, read_row); });
}

// Whether a line near its start has a field and then four numbers. A UTF-16 file counts, so that it is named later.
bool has_yolo_rows(const fs::path& path) {
  std::string head = read_head(path, 1024);
  std::erase(head, '\0');
  std::ranges::replace_if(head, [](unsigned char byte) { return byte > 127; }, ' ');
  bool has = false;
  for_each_line(head, [&](std::string_view line, int) {
    const std::vector<std::string> fields = split_row(line);
    const auto is_number = [](const std::string& field) { return to_number(field).has_value(); };
    has |= fields.size() > 4 && !has_image_extension(fields[0]) && std::all_of(&fields[1], &fields[4] + 1, is_number);
  });
  return has;
}

// As Ultralytics and Darknet find the labels: the last folder called images or JPEGImages becomes labels.
std::string with_labels_for_images(const std::string& folder) {
  const std::string lower = '/' + lower_case(folder) + '/';
  for (const std::string_view name : {"/images/", "/jpegimages/"}) {
    const std::size_t at = lower.rfind(name);
    if (at != std::string::npos) return std::string(folder).replace(at, name.size() - 2, "labels");
  }
  return folder;
}

// Each image's label file, which is empty for a background image. Keys and values are paths from their folders.
std::map<std::string, std::string> pair_with_labels(const Source& source, const ImageFolder& images,
                                                    const std::vector<std::string>& labels) {
  const auto folder_of = [](const std::string& path) { return path.substr(0, path.rfind('/') + 1); };
  std::unordered_map<std::string, int> known;
  add_list_names(known, labels, without_extension);
  bool has_keys = false;  // which are made when a name is not found as it is spelt
  const auto key_of = [&](const std::string& stem) {
    if (!std::exchange(has_keys, true))
      add_list_names(known, labels, [](auto& label) { return file_key(without_extension(label)); });
    return file_key(stem);
  };
  std::map<std::string, std::string> pairs;
  std::set<std::string> labelled_folders;
  // One folder of labels may serve images that are all in subfolders.
  const auto in_subfolder = [](const std::string& name) { return name.contains('/'); };
  const bool is_deep = std::ranges::all_of(images.names(), in_subfolder) && std::ranges::none_of(labels, in_subfolder);
  for (const std::string& image : images.names()) {
    std::string& label = pairs.try_emplace(pairs.end(), image)->second;
    const std::string stem = without_extension(image);
    const auto take = [&](const std::string& name) {
      const auto found = known.find(name);
      if (found != known.end() && found->second != kAmbiguous) label = labels[found->second];
      return !label.empty();
    };
    if (take(stem) || take(image) || take(key_of(stem)) || take(key_of(with_labels_for_images(stem))) ||
        (is_deep && take(key_of(stem.substr(stem.rfind('/') + 1))))) {
      labelled_folders.insert(folder_of(image));
    }
  }
  // Where the labels lie among the images, a subfolder without any holds something else, such as a run's plots.
  std::error_code ignored;
  const bool are_mixed = fs::equivalent(source.annotations, source.images, ignored);
  std::erase_if(pairs, [&](const auto& pair) {
    const std::string folder = folder_of(pair.first);
    if (folder.empty() || labelled_folders.contains(folder)) return false;
    const auto is_nested = [&](const fs::path& other) {
      return (source.annotations / folder).native().starts_with((other / "").native());
    };
    return (are_mixed && source.list.empty()) || std::ranges::any_of(source.nested, is_nested);
  });
  return pairs;
}

// Any other order of the numbers puts many boxes partly outside their images.
void check_yolo_convention(const Dataset& dataset, const fs::path& folder) {
  constexpr double kSlack = 0.05;
  int total = 0;
  int outside = 0;
  for (const auto& record : dataset.images) {
    const auto [width, height] = record.size;
    const Rect bounds{-kSlack * width, -kSlack * height, (1 + kSlack) * width, (1 + kSlack) * height};
    total += static_cast<int>(record.objects.size());
    for (const Object& object : record.objects) outside += intersect(object.box, bounds) != object.box;
  }
  if (outside < 5 || 4 * outside < total) return;
  reject(
      "{}: {} of {} boxes leave their image. They may be corners, or a corner and a size, or follow a confidence, but "
      "YOLO's are the centre, the width and the height",
      folder.string(), outside, total);
}

Dataset read_yolo(const Source& source, Errors& errors) {
  const std::string folder = source.annotations.string();
  if (!is_folder(folder)) reject("{}: give the folder of label files, as cairn init finds it", folder);
  if (source.images.empty()) reject("{}: YOLO's labels are fractions of their images, so give those too", folder);
  const Legend legend = read_legend(source.names);
  const ImageFolder images(source);
  const std::vector<std::string> labels = list_label_files(source, ".txt");
  std::map<std::string, std::string> pairs = pair_with_labels(source, images, labels);

  // Labels without an image are kept under their own names, as a list may ask for them.
  const std::unordered_set<std::string_view> claimed(std::from_range, pairs | std::views::values);
  std::set<std::string> orphans;
  for (const std::string& label : labels) {
    if (!claimed.contains(label) && has_yolo_rows(source.annotations / label)) orphans.insert(label);
  }
  std::vector<std::string> names(std::from_range, pairs | std::views::keys);
  if (!source.list.empty()) names.append_range(orphans);
  names = keep_listed(source, std::move(names), errors);
  if (std::ranges::all_of(claimed, &std::string_view::empty)) {
    reject("{}: no label file has the name of an image in {}", folder, source.images.string());
  }
  std::unordered_map<std::string_view, std::string_view> owners;
  for (const std::string& name : names) {
    if (orphans.contains(name) || pairs.at(name).empty()) continue;
    if (const auto [first, is_new] = owners.emplace(pairs.at(name), name); !is_new) {
      errors.add(fmt::format("{}: its image could be {} or {}", (source.annotations / first->first).string(),
                             first->second, name));
    }
  }

  const auto read = [&](std::size_t i) {
    const bool is_orphan = orphans.contains(names[i]);
    const std::string& label = is_orphan ? names[i] : pairs.at(names[i]);
    LabelFile file{source.annotations / label, {.id = {without_extension(names[i])}}};
    is_orphan ? images.miss(file.record, file.record.id.text) : images.attach(file.record, source.images / names[i]);
    if (!label.empty() && file.record.damage.empty()) read_yolo_rows(file, legend, source.names);
    return file;
  };
  Dataset dataset =
      read_label_files(source, names, errors, read, {std::from_range, legend.classes | std::views::values});
  if (legend.classes.empty()) sort_classes(dataset, [](const std::string& name) { return std::stoi(name); });
  std::map<std::string_view, std::vector<Id>> ids;
  for (const auto& [number, name] : legend.classes) ids[name].push_back({std::to_string(number), true});
  for (auto [name, own] : std::views::zip(dataset.classes, dataset.category_ids)) {
    if (legend.classes.empty()) ids[name].push_back({name, true});
    own = ids.at(name);
  }
  dataset.skeletons.assign(dataset.classes.size(), legend.skeleton);
  if (!source.list.empty()) orphans.clear();
  for (const std::string& label : orphans) {
    dataset.problems.push_back(
        {source.annotations / label, "every object", "its image is not in " + source.images.string()});
  }
  check_yolo_convention(dataset, folder);
  return dataset;
}

fs::path yolo_file_of(const Source& source, const ImageRecord& image) {
  const std::string name = image.id.text + ".txt";
  const std::string apart = with_labels_for_images(name);
  return source.annotations / (apart == name || fs::exists(source.annotations / name) ? name : apart);
}

// Finds the sources below a folder: those that a data.yaml, a .data file or a list describes, and then the others.
class YoloSearch {
 public:
  explicit YoloSearch(Search& search) : search_(search) {}

  void run() {
    for (const auto& [folder, files] : search_.files) find_labels(folder);
    if (label_folders_.empty()) return;
    for (const auto& [folder, files] : search_.files) {
      for (const auto& [extension, names] : files) {
        if (!std::ranges::contains(std::array{".yaml", ".yml", ".data", ".names", ".labels", ".txt"}, extension))
          continue;
        for (const fs::path& name : names) search_.errors.attempt([&] { look_at(folder, name, extension); });
      }
    }
    for (const Description& description : descriptions_) offer(description);
    const auto described = offered_;
    for (const auto& [split, list] : lists_) {
      if (!described.contains(split)) offer_entry(split, list, "");
    }
    const auto listed = offered_;
    for (const auto& [folder, names] : label_folders_) offer_folder(folder, names, listed);
  }

 private:
  struct Description {
    fs::path file;
    fs::path base;                                    // data.yaml's `path`
    std::vector<std::pair<Split, fs::path>> entries;  // folders or lists of images, as stated
    fs::path names;                                   // the same
  };

  using Offered = std::map<Split, std::vector<Source>>;

  static bool lies_in(const fs::path& path, const fs::path& folder) {
    return std::ranges::mismatch(folder, path).in1 == folder.end();
  }

  template <class Parts>
  static auto shared_parts(const Parts& a, const Parts& b) {
    return std::ranges::distance(std::ranges::begin(a), std::ranges::mismatch(a, b).in1);
  }

  void find_labels(const fs::path& folder) {
    const auto has_image = [&](const fs::path& file) {
      return search_.images.contains(file_key(image_stem(file.stem())));
    };
    const std::span<const fs::path> files = search_.in(folder, ".txt");
    const auto first = std::ranges::find_if(
        files, [&](auto& file) { return has_image(file) && has_yolo_rows(search_.root / folder / file); });
    if (first == files.end()) return;
    std::vector<fs::path> names = sample_of(files);
    std::erase_if(names, std::not_fn(has_image));
    if (names.empty()) names = {*first};
    for (fs::path& name : names) name.replace_extension();
    label_folders_[folder] = std::move(names);
  }

  void look_at(const fs::path& folder, const fs::path& name, const std::string& extension) {
    static const std::set<std::string> kNamesFiles = {"classes",     "labels",     "names",
                                                      "class_names", "class_list", "label_list"};
    const std::string stem = lower_case(name.native().substr(0, name.native().size() - extension.size()));
    if (extension == ".txt") {
      if (kNamesFiles.contains(stem)) names_files_.push_back(folder / name);
      if (label_folders_.contains(folder) && search_.images.contains(file_key(stem))) return;
      // Those that init writes, such as mine.val.txt, belong to their config.
      if (split_named_by(stem) != Split::unnamed && !stem.contains('.'))
        lists_.emplace_back(split_named_by(stem), folder / name);
    } else if (extension == ".names" || extension == ".labels") {
      names_files_.push_back(folder / name);
    } else if (fs::file_size(search_.root / folder / name) <= kMaxNamesBytes) {
      extension == ".data" ? read_darknet_data(folder / name) : read_data_yaml(folder / name);
    }
  }

  static void add_entry(Description& description, std::string_view key, std::string_view value) {
    const Split split = key.contains('_') ? Split::unnamed : split_named_by(key);
    if (split != Split::unnamed && key != "eval") description.entries.emplace_back(split, parse_path(value));
  }

  void read_darknet_data(const fs::path& file) {
    Description description{file};
    for_each_line(read_file(search_.root / file), [&](std::string_view line, int) {
      const std::size_t equals = line.find('=');
      if (equals == std::string_view::npos || line.starts_with('#')) return;
      const std::string_view key = trim(line.substr(0, equals), " \t\xEF\xBB\xBF");
      if (key == "names") description.names = parse_path(line.substr(equals + 1));
      add_entry(description, key, line.substr(equals + 1));
    });
    descriptions_.push_back(description);
  }

  // Other YAML files may be as they like.
  void read_data_yaml(const fs::path& file) {
    std::string text = read_file(search_.root / file);
    std::erase(text, '\0');
    if (!text.contains("names") && !text.contains("nc:")) return;
    Description description{file};
    const auto read = [&](const YAML::Node& yaml) {
      if (!yaml.IsMap() || !(yaml["names"] || (yaml["nc"] && yaml["train"]))) return;
      if (yaml["path"] && yaml["path"].IsScalar()) description.base = parse_path(yaml["path"].Scalar());
      for (const auto& item : yaml) {
        if (item.second.IsScalar()) add_entry(description, item.first.Scalar(), item.second.Scalar());
        if (!item.second.IsSequence()) continue;
        for (const YAML::Node& entry : item.second) add_entry(description, item.first.Scalar(), entry.Scalar());
      }
      if (yaml["kpt_shape"] || (yaml["names"] && !yaml["names"].IsNull())) {
        description.names = file.filename();
        names_files_.push_back(file);
      }
      descriptions_.push_back(description);
    };
    try {
      read_yaml(search_.root / file, read);
    } catch (const InputError&) {
      if (text.contains("names:") && (text.contains("train:") || file.stem() == "data")) throw;
    }
  }

  // Paths are often those of another machine, or start from another folder, so their leading folders are dropped until
  // the rest is found. The end that tells the split stays.
  std::optional<fs::path> resolve(const Description& description, const fs::path& stated) const {
    const fs::path whole = (description.base / stated / "").lexically_normal().parent_path();
    const Split split = split_named_by(whole.parent_path().filename() / whole.filename());
    for (const std::string& ending : path_endings(whole)) {
      if (split != Split::unnamed && split_named_by(ending) != split) break;
      for (const fs::path& from : {description.file.parent_path(), fs::path()}) {
        const fs::path path = (from / ending).lexically_normal();
        std::error_code ignored;
        if (*path.begin() != ".." && fs::exists(search_.root / path, ignored)) return path == "." ? "" : path;
      }
    }
    return std::nullopt;
  }

  void offer(const Description& description) {
    const fs::path names = description.names.empty() ? "" : resolve({description.file}, description.names).value_or("");
    auto entries = description.entries;
    std::ranges::stable_sort(entries, {}, &std::pair<Split, fs::path>::first);
    std::set<fs::path> seen;  // people give the training images for validation too
    for (const auto& [split, stated] : entries) {
      const std::optional<fs::path> path = resolve(description, stated);
      if (path && seen.insert(*path).second) offer_entry(split, *path, names);
    }
  }

  // The folder that holds all the images of a list.
  std::optional<fs::path> folder_of_list(const fs::path& list) const {
    std::map<std::string, fs::path> folders;  // by how the list states them
    for_each_listed(search_.root / list, [&](std::string_view line, int) {
      const std::string stated(line.substr(0, line.find_last_of("/\\") + 1));
      if (folders.contains(stated) || line.size() > kMaxPathBytes) return;
      const auto parts = [](const fs::path& path) { return std::vector(std::from_range, path | std::views::reverse); };
      const fs::path image = parse_path(trim(line, "\""));
      const auto likeness = [&](const fs::path& path) {
        return std::tuple(shared_parts(parts(path.parent_path()), parts(image.parent_path())),
                          split_named_by(path.parent_path()) == split_named_by(list.filename()),
                          shared_parts(path, list));
      };
      const auto [first, last] = search_.images.equal_range(file_key(image_stem(image)));
      const std::set<fs::path> alike(std::from_range, std::ranges::subrange(first, last) | std::views::values);
      if (!alike.empty()) folders[stated] = std::ranges::max(alike, {}, likeness).parent_path();
    });
    if (folders.empty()) return std::nullopt;
    fs::path common = folders.begin()->second;
    for (const fs::path& path : folders | std::views::values) {
      while (!lies_in(path, common)) common = common.parent_path();
    }
    return common;
  }

  std::optional<fs::path> labels_for(const fs::path& images) const {
    for (const fs::path& place : {fs::path(with_labels_for_images(images)), images, images.parent_path() / "labels"}) {
      for (const fs::path& folder : label_folders_ | std::views::keys) {
        if (!lies_in(lower_case(folder), lower_case(place))) continue;
        return std::ranges::fold_left(folder | std::views::take(std::ranges::distance(place)), fs::path(),
                                      std::divides());
      }
    }
    return std::nullopt;
  }

  void offer_entry(Split split, const fs::path& path, fs::path names) {
    const bool is_list = !is_folder(search_.root / path);
    if (is_list && !has_extension(path, ".txt")) return;
    std::optional<fs::path> images = is_list ? folder_of_list(path) : path;
    if (!is_list && is_folder(search_.root / path / "images")) *images /= "images";
    const std::optional<fs::path> labels = images.and_then([&](auto& folder) { return labels_for(folder); });
    if (!labels) return;
    if (names.empty()) names = nearest_names(*labels);
    const Source source{.annotations = *labels, .images = *images / ".", .list = is_list ? path : "", .names = names};
    for (const Source& other : offered_[split]) {
      if (other.annotations != source.annotations || other.list != source.list) continue;
      return require_same_names(*labels, other.names, names);
    }
    offered_[split].push_back(source);
    search_.found.push_back({split, source});
  }

  // Labels that nothing describes stand in for a split that was not found, unless a model wrote them.
  void offer_folder(const fs::path& folder, const std::vector<fs::path>& names, const Offered& listed) {
    const auto covers = [&](const Source& source) { return lies_in(folder, source.annotations); };
    if (std::ranges::any_of(listed | std::views::values | std::views::join, covers)) return;
    const Split split = split_named_by(folder);
    const bool is_spare =
        listed.contains(split == Split::unnamed ? Split::train : split) || std::ranges::contains(folder, "runs");
    search_.found.push_back(
        {split, {.annotations = folder}, names, is_spare ? Candidate::last_resort : Candidate::usual});
    if (!is_spare || listed.empty()) search_.found.back().source.names = nearest_names(folder);
    // The usual layout needs no search, which is slow where many folders reuse their names.
    std::string twin = '/' + folder.string() + '/';
    if (const std::size_t at = twin.rfind("/labels/"); at != std::string::npos) {
      const fs::path images = twin.replace(at + 1, 6, "images").substr(1, twin.size() - 2);
      const auto is_there = [&](const auto& entry) { return fs::path(entry.second).parent_path() == images; };
      const auto [first, last] = search_.images.equal_range(file_key(image_stem(names[0])));
      if (std::any_of(first, last, is_there)) search_.found.back().source.images = images;
    }
  }

  void require_same_names(const fs::path& labels, const fs::path& one, const fs::path& other) const {
    const auto classes = [&](const fs::path& file) {
      return read_legend(file.empty() ? file : search_.root / file).classes;
    };
    if (one == other || classes(one) == classes(other)) return;
    reject("{}: its classes could be those in {} or those in {}; move one of them out of the folder",
           (search_.root / labels).string(), one.string(), other.string());
  }

  // One that lies above the labels comes first, and then a data.yaml, which a model was trained with.
  fs::path nearest_names(const fs::path& labels) const {
    const auto merit = [&](const fs::path& file) {
      const bool is_above = lies_in(labels, file.parent_path());
      return std::tuple(is_above && is_yaml(file), shared_parts(file, labels), is_above, is_yaml(file));
    };
    if (names_files_.empty()) return {};
    const fs::path best = std::ranges::max(names_files_, {}, merit);
    for (const fs::path& other : names_files_) {
      if (merit(other) == merit(best)) require_same_names(labels, best, other);
    }
    return best;
  }

  Search& search_;
  std::map<fs::path, std::vector<fs::path>> label_folders_;  // with the names of some of their images
  std::vector<fs::path> names_files_;
  std::vector<Description> descriptions_;
  std::vector<std::pair<Split, fs::path>> lists_;
  Offered offered_;
};

}  // namespace

constexpr Format kYolo{
    .name = "YOLO",
    .boxes = "YOLO's are a centre and a size in fractions of the image",
    .recognise = [](auto& path) { return has_extension(path, ".yaml") || holds_file(path, ".txt", has_yolo_rows); },
    .discover =
        [](Search& search, const fs::path& folder) {
          if (folder.empty()) YoloSearch(search).run();
        },
    .read = read_yolo,
    .annotation_file = yolo_file_of};

}  // namespace cairn
