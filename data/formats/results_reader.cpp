#include <map>
#include <ranges>
#include <unordered_map>

#include <fmt/format.h>

#include "data/errors.h"
#include "data/formats/json_file.h"
#include "data/formats/results.h"
#include "data/image/image.h"
#include "data/image/iuv.h"
#include "data/text.h"

namespace cairn {
namespace {

// Indices by key. A key that was given two indices is refused when it is looked up.
class Lookup {
 public:
  explicit Lookup(std::string_view things) : things_(things) {}

  void add(const std::string& key, int index) {
    int& known = indices_.try_emplace(key, index).first->second;
    if (known != index) known = kAmbiguous;
  }

  std::optional<int> find(const std::string& key) const {
    const auto found = indices_.find(key);
    if (found == indices_.end()) return std::nullopt;
    if (found->second == kAmbiguous) reject("{} could be several {} of the ground truth", key, things_);
    return found->second;
  }

 private:
  static constexpr int kAmbiguous = -1;

  std::string_view things_;
  std::unordered_map<std::string, int> indices_;
};

class ResultsReader {
 public:
  ResultsReader(const fs::path& path, const Dataset& dataset) : path_(path), dataset_(dataset), file_(path) {
    for (int i = 0; i < std::ssize(dataset.images); ++i) {
      images_by_id_.add(dataset.images[i].id.text, i);
      sizes_.push_back(dataset.images[i].size);
    }
    for (int i = 0; i < std::ssize(dataset.classes); ++i) {
      labels_by_name_.add(parse_class_name(dataset.classes[i]), i);
      labels_by_key_.add(class_key(dataset.classes[i]), i);
      for (const Id& id : dataset.category_ids[i]) labels_by_id_.add(id.text, i);
    }
  }

  std::vector<Detection> read() {
    // Some tools write a whole COCO file, whose ids are its own.
    if (file_.has_list("images") && file_.has_list("categories")) {
      read_each("images", "image", [&](Json item) { own_files_[get_id(item, "id").text] = get_file_name(item); });
      read_each("categories", "category",
                [&](Json item) { own_classes_[get_id(item, "id").text] = get_name(item, "name"); });
    }
    const std::string_view key = file_.has_list(JsonFile::kWholeFile) ? JsonFile::kWholeFile : "annotations";
    detections_.reserve(file_.size(key));
    std::size_t number = 0;
    file_.read_in_pieces<std::vector<Entry>>(
        key, [](Json item, std::size_t, std::vector<Entry>& entries) { read_entry(item, entries.emplace_back()); },
        [&](std::vector<Entry> entries) {
          for (Entry& entry : entries) {
            ++number;
            with_place([&] { return fmt::format("{}: detection number {}", path_.string(), number); },
                       [&] { add(entry); });
          }
        });
    if (number > 0 && detections_.empty()) {
      reject("{}: no detection names an image and a class of the ground truth; {}", path_.string(),
             fmt::join(notes(), "; "));
    }
    return std::move(detections_);
  }

  std::vector<std::string> notes() const {
    std::vector<std::string> lines;
    const auto count_skipped = [&](const Counts& counts, std::string_view what) {
      if (counts.empty()) return;
      lines.push_back(fmt::format("{} detections are skipped, as the ground truth lacks their {}: {}",
                                  std::ranges::fold_left(counts | std::views::values, 0, std::plus()), what,
                                  some_of(counts | std::views::keys | std::ranges::to<std::vector>())));
    };
    count_skipped(other_images_, "images");
    count_skipped(other_classes_, "classes");
    for (const auto& [name, label] : labels_by_spelling_) {
      if (!label || parse_class_name(name) == parse_class_name(dataset_.classes[*label])) continue;
      lines.push_back(fmt::format(R"(detections of "{}" are scored as "{}")", name, dataset_.classes[*label]));
    }
    return lines;
  }

 private:
  using Names = std::unordered_map<std::string, std::string>;  // by id
  using Counts = std::map<std::string, int>;

  // A detection as a thread reads it, before it is joined to the data set.
  struct Entry {
    std::string image;  // each an id or a name
    std::string category;
    bool is_file_name = false;
    bool is_class_name = false;
    Detection detection;
    Mask mask;
    std::string error;  // which counts unless the detection is skipped
  };

  void read_each(std::string_view key, std::string_view noun, const std::function<void(Json)>& read_item) const {
    file_.for_each(key, [&](Json item, std::size_t number) {
      with_place([&] { return fmt::format("{}: {} number {}", path_.string(), noun, number); },
                 [&] { read_item(item); });
    });
  }

  static void read_entry(Json item, Entry& entry) {
    try {
      entry.is_file_name = find_field(item, "file").has_value();
      entry.image = get_name(item, entry.is_file_name ? "file" : "image_id");
      entry.is_class_name = !find_field(item, "category_id");
      entry.category = get_name(item, entry.is_class_name ? "category" : "category_id");
      Detection& detection = entry.detection;
      detection.keypoints = get_keypoints(item, /*is_literal=*/true);
      if (int bad_polygons = 0; detection.keypoints.empty() || find_field(item, "bbox")) {
        entry.mask = get_mask(item, bad_polygons, /*is_literal=*/false);
        detection.box = get_plain_box(item, entry.mask);
      } else {
        detection.box = extent(detection.keypoints);
      }
      detection.score = as_number(get_field(item, "score"), "\"score\"");
      if (find_field(item, "uv_data")) decode_iuv(detection.iuv = get_name(item, "uv_data"), detection.box);
    } catch (const InputError& error) {
      entry.error = error.what();
    }
  }

  void add(Entry& entry) {
    if (entry.image.empty()) reject("{}", entry.error);
    const std::optional<int> image = find_image(entry);
    if (image && entry.category.empty()) reject("{}", entry.error);
    const std::optional<int> label = image ? find_label(entry) : std::nullopt;
    if (!label) return;
    if (!entry.error.empty()) reject("{}", entry.error);
    Detection& detection = detections_.emplace_back(std::move(entry.detection));
    detection.image = *image;
    detection.label = *label;
    Size& size = sizes_[*image];
    require_size(entry.mask, size);
    if (auto* rle = std::get_if<Rle>(&entry.mask)) size = detection.mask.emplace(std::move(*rle)).size;
    if (const auto* polygons = std::get_if<std::vector<Polygon>>(&entry.mask)) {
      if (size == Size{}) reject(R"(it has polygons, so its image needs a "width" and a "height")");
      detection.mask = rasterise(*polygons, size);
    }
  }

  static Rect extent(const std::vector<Keypoint>& keypoints) {
    const auto [left, right] = std::ranges::minmax(keypoints, {}, &Keypoint::x);
    const auto [top, bottom] = std::ranges::minmax(keypoints, {}, &Keypoint::y);
    return {left.x, top.y, right.x, bottom.y};
  }

  static const std::string& own_name(const Names& names, const std::string& id, std::string_view noun) {
    const auto found = names.find(id);
    if (found == names.end()) reject("{} {} is not declared", noun, id);
    return found->second;
  }

  std::optional<int> find_image(const Entry& entry) {
    if (entry.is_file_name) return image_named(entry.image);
    if (!own_files_.empty()) return image_named(own_name(own_files_, entry.image, "image"));
    const std::optional<int> image = images_by_id_.find(entry.image);
    if (!image && !dataset_.is_listed) reject("image {} is not in the ground truth", entry.image);
    return image;
  }

  std::optional<int> find_label(const Entry& entry) {
    if (entry.is_class_name) return class_named(entry.category);
    if (!own_classes_.empty()) return class_named(own_name(own_classes_, entry.category, "category"));
    const std::optional<int> label = labels_by_id_.find(entry.category);
    if (!label) {
      reject("category {} is not in the ground truth{}", entry.category,
             entry.category == "0" ? "; are the detections' classes counted from 0?" : "");
    }
    return label;
  }

  std::optional<int> class_named(const std::string& name) {
    const auto [known, is_new] = labels_by_spelling_.try_emplace(name);
    std::optional<int>& label = known->second;
    if (is_new) label = labels_by_name_.find(parse_class_name(name));
    if (is_new && !label) label = labels_by_key_.find(class_key(name));
    if (!label) ++other_classes_[name];
    return label;
  }

  // Images are known by their names as they are spelt, and failing that by their file_key().
  struct Paths {
    Lookup by_id{"images"};
    Lookup by_path{"images"};
    Lookup by_ending{"images"};
    Lookup by_stem{"images"};
  };

  static fs::path spelt(const fs::path& path, bool as_key) { return as_key ? fs::path(file_key(path.string())) : path; }

  const Paths& paths(bool as_key) {
    if (paths_[as_key]) return *paths_[as_key];
    Paths& paths = paths_[as_key].emplace();
    for (int i = 0; i < std::ssize(dataset_.images); ++i) {
      const fs::path path = spelt(dataset_.images[i].path, as_key);
      const std::vector<std::string> endings = path_endings(path);
      // Without its images, a VOC set knows them only by <filename>, which may be wrong.
      if (dataset_.is_voc) paths.by_id.add(spelt(dataset_.images[i].id.text, as_key), i);
      paths.by_stem.add(image_stem(path), i);
      if (!endings.empty()) paths.by_path.add(endings.front(), i);
      for (const std::string& ending : endings) paths.by_ending.add(ending, i);
    }
    return paths;
  }

  std::optional<int> image_named(const std::string& name) {
    const auto [known, is_new] = images_by_name_.try_emplace(name);
    std::optional<int>& image = known->second;
    if (is_new) image = closest_image(parse_path(name), false);
    if (is_new && !image) image = closest_image(parse_path(name), true);
    if (!image) ++other_images_[name];
    if (is_new && image) {
      const std::string& first = names_by_image_.try_emplace(*image, name).first->second;
      if (first != name) reject("{} and {} both match {}", first, name, dataset_.images[*image].path.string());
    }
    return image;
  }

  // The image whose path ends most like the file's, and one whose whole path does so before others.
  std::optional<int> closest_image(const fs::path& name, bool as_key) {
    const Paths& known = paths(as_key);
    const fs::path file = spelt(name, as_key);
    for (const std::string& ending : path_endings(file.parent_path() / image_stem(file))) {
      if (const auto image = known.by_id.find(ending)) return image;
    }
    for (const std::string& ending : path_endings(file)) {
      if (const auto image = known.by_path.find(ending)) return image;
      if (const auto image = known.by_ending.find(ending)) return image;
    }
    return known.by_stem.find(image_stem(file));
  }

  const fs::path& path_;
  const Dataset& dataset_;
  JsonFile file_;
  Lookup images_by_id_{"images"};
  std::array<std::optional<Paths>, 2> paths_;
  Lookup labels_by_id_{"classes"};
  Lookup labels_by_name_{"classes"};
  Lookup labels_by_key_{"classes"};
  std::map<std::string, std::optional<int>> labels_by_spelling_;
  std::vector<Size> sizes_;  // of each image: the ground truth's, or else that of its first mask
  Counts other_images_;
  Counts other_classes_;
  Names own_files_;
  Names own_classes_;
  std::unordered_map<std::string, std::optional<int>> images_by_name_;  // as the file spells them
  std::unordered_map<int, std::string> names_by_image_;
  std::vector<Detection> detections_;
};

}  // namespace

std::vector<Detection> read_detections(const fs::path& path, const Dataset& dataset, std::vector<std::string>* notes) {
  ResultsReader reader(path, dataset);
  std::vector<Detection> detections = reader.read();
  if (notes != nullptr) notes->append_range(reader.notes());
  return detections;
}

}  // namespace cairn
