#include <ranges>
#include <set>
#include <utility>

#include <nlohmann/json.hpp>

#include "data/formats/results.h"
#include "data/image/iuv.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

// A file's name need not be UTF-8, but JSON must be.
std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string id_json(const Id& id) { return id.is_number ? id.text : json_string(id.text); }

}  // namespace

std::string DetectionList::entry(std::string_view image, std::string_view category, const Detection& detection) {
  const auto [x, y, width, height] = to_xywh(detection.box);
  std::string text = std::exchange(is_empty_, false) ? "\n" : ",\n";
  text += fmt::format(R"({{{}, {}, "score": {}, "bbox": [{}, {}, {}, {}])", image, category, detection.score, x, y,
                      width, height);
  if (const auto& mask = detection.mask) {
    text += fmt::format(R"(, "segmentation": {{"size": [{}, {}], "counts": {}}})", mask->size.height, mask->size.width,
                        json_string(encode_counts(mask->counts)));
  }
  if (!detection.keypoints.empty()) {
    text += R"(, "keypoints": [)";
    for (const Keypoint& point : detection.keypoints)
      text += fmt::format("{}, {}, {}, ", point.x, point.y, point.score);
    text.replace(text.size() - 2, 2, "]");
  }
  if (!detection.iuv.empty()) {
    const Size size = iuv_size(detection.box);
    text +=
        fmt::format(R"(, "uv_shape": [3, {}, {}], "uv_data": {})", size.height, size.width, json_string(detection.iuv));
  }
  for (const auto& [name, values] : detection.extras)
    text += fmt::format(R"(, "{}": [{}])", name, fmt::join(values, ", "));
  return text + '}';
}

std::string DetectionList::predictions(const fs::path& file, std::span<const std::string> classes,
                                       std::span<const Detection> detections) {
  const std::string image = "\"file\": " + json_string(file.string());
  std::string text;
  for (const Detection& one : detections) text += entry(image, "\"category\": " + json_string(classes[one.label]), one);
  return text;
}

std::string coco_results_json(const Dataset& dataset, std::span<const Detection> detections) {
  std::set<std::string> used;
  const auto entry = [&](std::string_view key, const Id& id) {
    if (!used.insert(std::string(key) + id.text).second) {
      reject("the sources give {} {} two meanings, so COCO results need one source at a time", key, id.text);
    }
    return fmt::format("\"{}\": {}", key, id_json(id));
  };
  const auto image = [&](const ImageRecord& record) { return entry("image_id", record.id); };
  const auto category = [&](const auto& ids) { return ids.empty() ? "" : entry("category_id", ids.front()); };
  const auto images = std::ranges::to<std::vector>(dataset.images | std::views::transform(image));
  const auto categories = std::ranges::to<std::vector>(dataset.category_ids | std::views::transform(category));
  DetectionList list;
  std::string text(DetectionList::kOpening);
  for (const Detection& one : detections) {
    if (!categories.at(one.label).empty()) text += list.entry(images.at(one.image), categories[one.label], one);
  }
  text += DetectionList::kClosing;
  return text;
}

}  // namespace cairn
