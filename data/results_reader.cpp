#include <unordered_map>

#include "data/image.h"
#include "data/json.h"
#include "data/results.h"
#include "data/text.h"

namespace cairn {
namespace {

using Matches = std::unordered_multimap<std::string, int>;

std::optional<int> only_match(const Matches& matches, const std::string& key, std::string_view noun) {
  const auto [first, last] = matches.equal_range(key);
  if (first == last) return std::nullopt;
  for (auto other = std::next(first); other != last; ++other) {
    if (other->second != first->second) reject("{} {} means different things in different sources", noun, key);
  }
  return first->second;
}

// How many folders and names, from the end, two paths have in common.
int shared_ending(const fs::path& a, const fs::path& b) {
  const auto backwards = [](const fs::path::iterator& at) { return std::make_reverse_iterator(at); };
  const auto differs =
      std::mismatch(backwards(a.end()), backwards(a.begin()), backwards(b.end()), backwards(b.begin()));
  return static_cast<int>(std::distance(backwards(a.end()), differs.first));
}

class ResultsReader {
 public:
  ResultsReader(const fs::path& path, const Dataset& dataset) : path_(path), dataset_(dataset), file_(path) {
    for (int i = 0; i < std::ssize(dataset.images); ++i) {
      images_by_id_.emplace(dataset.images[i].id.text, i);
      images_by_stem_.emplace(image_stem(dataset.images[i].path), i);
    }
    for (int i = 0; i < std::ssize(dataset.classes); ++i) {
      labels_by_name_.emplace(dataset.classes[i], i);
      for (const Id& id : dataset.category_ids[i]) labels_by_id_.emplace(id.text, i);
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
    read_each(file_.has_list(JsonFile::kWholeFile) ? JsonFile::kWholeFile : "annotations", "detection", [&](Json item) {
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

  void read_each(std::string_view key, std::string_view noun, const std::function<void(Json)>& read_item) const {
    file_.for_each(key, [&](Json item, std::size_t number) {
      with_place([&] { return fmt::format("{}: {} number {}", path_.string(), noun, number); },
                 [&] { read_item(item); });
    });
  }

  void read_detection(Json item) {
    const std::optional<int> image = find_image(item);
    const std::optional<int> label = image ? find_label(item) : std::nullopt;
    if (!label) return;
    const Size size = dataset_.images[*image].size;
    CocoShape shape = get_shape(item, size);
    Detection detection{*image, *label, as_number(get_field(item, "score"), "\"score\""), shape.box};
    if (auto* rle = std::get_if<Rle>(&shape.mask)) detection.mask = std::move(*rle);
    if (auto* polygons = std::get_if<std::vector<Polygon>>(&shape.mask)) detection.mask = rasterise(*polygons, size);
    detections_.push_back(std::move(detection));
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
    const std::optional<int> image = only_match(images_by_id_, id.text, "image id");
    if (!image && !dataset_.is_listed) reject("image {} is not in the ground truth", id.text);
    return image;
  }

  std::optional<int> find_label(Json item) const {
    if (!find_field(item, "category_id")) return only_match(labels_by_name_, get_name(item, "category"), "class");
    const Id id = get_id(item, "category_id");
    if (!own_classes_.empty()) return only_match(labels_by_name_, own_name(own_classes_, id, "category"), "class");
    const std::optional<int> label = only_match(labels_by_id_, id.text, "category id");
    if (!label) reject("category {} is not in the ground truth", id.text);
    return label;
  }

  std::optional<int> image_named(const std::string& name) {
    const auto [known, is_new] = images_by_name_.try_emplace(name);
    if (is_new) known->second = closest_image(parse_path(name));
    return known->second;
  }

  // By the file's stem. Among images that share it, the extension and then the folders decide.
  std::optional<int> closest_image(const fs::path& file) const {
    const std::string stem = image_stem(file);
    if (dataset_.is_voc && images_by_id_.count(stem) == 1) return images_by_id_.find(stem)->second;
    std::optional<int> best;
    int longest = -1;
    bool is_tied = false;
    for (auto [match, last] = images_by_stem_.equal_range(stem); match != last; ++match) {
      const int length = shared_ending(file, dataset_.images[match->second].path);
      if (length >= longest) is_tied = length == longest;
      if (length > longest) std::tie(best, longest) = std::pair(match->second, length);
    }
    if (is_tied) reject("{} could be several images of the ground truth", file.string());
    return best;
  }

  const fs::path& path_;
  const Dataset& dataset_;
  JsonFile file_;
  Matches images_by_id_;
  Matches images_by_stem_;
  Matches labels_by_id_;
  Matches labels_by_name_;
  Names own_files_;
  Names own_classes_;
  std::unordered_map<std::string, std::optional<int>> images_by_name_;  // a cache
  std::vector<Detection> detections_;
};

}  // namespace

std::vector<Detection> read_detections(const fs::path& path, const Dataset& dataset) {
  return ResultsReader(path, dataset).read();
}

}  // namespace cairn
