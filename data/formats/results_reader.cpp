#include <unordered_map>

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
    for (int i = 0; i < std::ssize(dataset.images); ++i) images_by_id_.add(dataset.images[i].id.text, i);
    for (int i = 0; i < std::ssize(dataset.classes); ++i) {
      labels_by_name_.add(dataset.classes[i], i);
      for (const Id& id : dataset.category_ids[i]) labels_by_id_.add(id.text, i);
    }
  }

  std::vector<Detection> read() {
    // Some tools write a whole COCO file, whose ids are its own.
    if (file_.has_list("images") && file_.has_list("categories")) {
      read_each("images", "image",
                [&](Json item) { own_files_[get_id(item, "id").text] = get_name(item, "file_name"); });
      read_each("categories", "category",
                [&](Json item) { own_classes_[get_id(item, "id").text] = get_name(item, "name"); });
    }
    bool has_items = false;
    read_each(file_.has_list(JsonFile::kWholeFile) ? JsonFile::kWholeFile : "annotations", "detection",
              [&](JsonItem& item) {
                has_items = true;
                read_detection(item);
              });
    if (has_items && detections_.empty()) {
      reject("{}: no detection names an image and a class of the ground truth", path_.string());
    }
    return std::move(detections_);
  }

 private:
  using Names = std::unordered_map<std::string, std::string>;  // by id

  void read_each(std::string_view key, std::string_view noun, const std::function<void(JsonItem&)>& read_item) const {
    file_.for_each(key, [&](JsonItem& item, std::size_t number) {
      with_place([&] { return fmt::format("{}: {} number {}", path_.string(), noun, number); },
                 [&] { read_item(item); });
    });
  }

  void read_detection(JsonItem& item) {
    const std::optional<int> image = find_image(item);
    const std::optional<int> label = image ? find_label(item) : std::nullopt;
    if (!label) return;
    const Size size = dataset_.images[*image].size;
    std::vector<Keypoint> keypoints = get_keypoints(item);
    CocoShape shape =
        keypoints.empty() || find_field(item, "bbox") ? take_shape(item, size) : CocoShape{extent(keypoints)};
    Detection detection{*image, *label, as_number(get_field(item, "score"), "\"score\""), shape.box};
    if (auto* rle = std::get_if<Rle>(&shape.mask)) detection.mask = std::move(*rle);
    if (auto* polygons = std::get_if<std::vector<Polygon>>(&shape.mask)) detection.mask = rasterise(*polygons, size);
    detection.keypoints = std::move(keypoints);
    if (find_field(item, "uv_data")) decode_iuv(detection.iuv = get_name(item, "uv_data"), detection.box);
    detections_.push_back(std::move(detection));
  }

  static Rect extent(const std::vector<Keypoint>& keypoints) {
    const auto [left, right] = std::ranges::minmax(keypoints, {}, &Keypoint::x);
    const auto [top, bottom] = std::ranges::minmax(keypoints, {}, &Keypoint::y);
    return {left.x, top.y, right.x, bottom.y};
  }

  static const std::string& own_name(const Names& names, const Id& id, std::string_view noun) {
    const auto found = names.find(id.text);
    if (found == names.end()) reject("{} {} is not declared", noun, id.text);
    return found->second;
  }

  std::optional<int> find_image(Json item) {
    if (find_field(item, "file")) return image_named(get_name(item, "file"));
    const Id id = get_id(item, "image_id");
    if (!own_files_.empty()) return image_named(own_name(own_files_, id, "image"));
    const std::optional<int> image = images_by_id_.find(id.text);
    if (!image && !dataset_.is_listed) reject("image {} is not in the ground truth", id.text);
    return image;
  }

  std::optional<int> find_label(Json item) const {
    if (!find_field(item, "category_id")) return class_named(get_name(item, "category"));
    const Id id = get_id(item, "category_id");
    if (!own_classes_.empty()) return class_named(own_name(own_classes_, id, "category"));
    const std::optional<int> label = labels_by_id_.find(id.text);
    if (!label) reject("category {} is not in the ground truth", id.text);
    return label;
  }

  std::optional<int> class_named(const std::string& name) const { return labels_by_name_.find(parse_class_name(name)); }

  void index_paths() {
    for (int i = 0; i < std::ssize(dataset_.images); ++i) {
      const ImageRecord& record = dataset_.images[i];
      const std::vector<std::string> endings = path_endings(record.path);
      images_by_stem_.add(image_stem(record.path), i);
      if (!endings.empty()) images_by_path_.add(endings.front(), i);
      for (const std::string& ending : endings) images_by_ending_.add(ending, i);
    }
  }

  std::optional<int> image_named(const std::string& name) {
    if (images_by_name_.empty()) index_paths();
    const auto [known, is_new] = images_by_name_.try_emplace(name);
    std::optional<int>& image = known->second;
    if (is_new && (image = closest_image(parse_path(name)))) {
      const std::string& first = names_by_image_.try_emplace(*image, name).first->second;
      if (first != name) reject("{} and {} both match {}", first, name, dataset_.images[*image].path.string());
    }
    return image;
  }

  // The image whose path ends most like the file's, and one whose whole path does so before others.
  std::optional<int> closest_image(const fs::path& file) const {
    const std::string stem = image_stem(file);
    // Without its images, a VOC set knows them only by <filename>, which may be wrong.
    if (const auto image = dataset_.is_voc ? images_by_id_.find(stem) : std::nullopt) return image;
    for (const std::string& ending : path_endings(file)) {
      if (const auto image = images_by_path_.find(ending)) return image;
      if (const auto image = images_by_ending_.find(ending)) return image;
    }
    return images_by_stem_.find(stem);
  }

  const fs::path& path_;
  const Dataset& dataset_;
  JsonFile file_;
  Lookup images_by_id_{"images"};
  Lookup images_by_path_{"images"};
  Lookup images_by_ending_{"images"};
  Lookup images_by_stem_{"images"};
  Lookup labels_by_id_{"classes"};
  Lookup labels_by_name_{"classes"};
  Names own_files_;
  Names own_classes_;
  std::unordered_map<std::string, std::optional<int>> images_by_name_;  // as the file spells them
  std::unordered_map<int, std::string> names_by_image_;
  std::vector<Detection> detections_;
};

}  // namespace

std::vector<Detection> read_detections(const fs::path& path, const Dataset& dataset) {
  return ResultsReader(path, dataset).read();
}

}  // namespace cairn
