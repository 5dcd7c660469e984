#include <ranges>
#include <set>

#include <nlohmann/json.hpp>

#include "data/densepose.h"
#include "data/results.h"
#include "engine/error.h"

namespace cairn {
namespace {

// A file's name need not be UTF-8, but JSON must be.
std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string id_json(const Id& id) { return id.is_number ? id.text : json_string(id.text); }

// One detection a line. `images` and `classes` hold each one's key and value; a class without them is left out.
std::string detections_json(std::span<const Detection> detections, const std::vector<std::string>& images,
                            const std::vector<std::string>& classes) {
  std::string text = "[";
  for (const Detection& detection : detections) {
    if (classes.at(detection.label).empty()) continue;
    const auto [x, y, width, height] = to_xywh(detection.box);
    text += text.size() > 1 ? ",\n" : "\n";
    text += fmt::format(R"({{{}, {}, "score": {}, "bbox": [{}, {}, {}, {}])", images.at(detection.image),
                        classes[detection.label], detection.score, x, y, width, height);
    if (const auto& mask = detection.mask) {
      text += fmt::format(R"(, "segmentation": {{"size": [{}, {}], "counts": {}}})", mask->size.height,
                          mask->size.width, json_string(encode_counts(mask->counts)));
    }
    if (!detection.keypoints.empty()) {
      text += R"(, "keypoints": [)";
      for (const Keypoint& point : detection.keypoints)
        text += fmt::format("{}, {}, {}, ", point.x, point.y, point.score);
      text.replace(text.size() - 2, 2, "]");
    }
    if (!detection.iuv.empty()) {
      const Size size = iuv_size(detection.box);
      text += fmt::format(R"(, "uv_shape": [3, {}, {}], "uv_data": {})", size.height, size.width,
                          json_string(detection.iuv));
    }
    text += '}';
  }
  text += "\n]\n";
  return text;
}

}  // namespace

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
  return detections_json(detections, std::ranges::to<std::vector>(dataset.images | std::views::transform(image)),
                         std::ranges::to<std::vector>(dataset.category_ids | std::views::transform(category)));
}

std::string predictions_json(std::span<const fs::path> files, std::span<const std::string> classes,
                             std::span<const Detection> detections) {
  std::vector<std::string> file_entries;
  for (const fs::path& file : files) file_entries.push_back("\"file\": " + json_string(file.string()));
  std::vector<std::string> class_entries;
  for (const std::string& name : classes) class_entries.push_back("\"category\": " + json_string(name));
  return detections_json(detections, file_entries, class_entries);
}

}  // namespace cairn
