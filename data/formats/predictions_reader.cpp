#include <algorithm>
#include <fstream>

#include <nlohmann/json.hpp>

#include "data/formats/results.h"
#include "engine/io/error.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

// A list of DetectionList's, known by how its first line is spelt.
bool holds_list(const fs::path& path, std::string_view image_key, std::string_view class_key) {
  const std::string head = read_head(path, 1 << 16);
  const std::string opening(DetectionList::kOpening);
  if (head == opening + std::string(DetectionList::kClosing)) return true;
  if (!head.starts_with(fmt::format("{}\n{{\"{}\": ", opening, image_key))) return false;
  const std::size_t end = head.find('\n', opening.size() + 1);
  const std::size_t category = head.find(fmt::format(", \"{}\": ", class_key));
  return head.find(R"(, "bbox": [)", head.find(R"(, "score": )", category)) < end;
}

Detection to_detection(const nlohmann::json& item, std::span<const std::string> classes) {
  const auto label = std::ranges::find(classes, item.at("category").get<std::string>());
  if (label == classes.end()) reject("the class is unknown");
  const auto [x, y, width, height] = item.at("bbox").get<std::array<double, 4>>();
  Detection detection{0, static_cast<int>(label - classes.begin()), item.at("score"), {x, y, x + width, y + height}};
  if (const auto mask = item.find("segmentation"); mask != item.end()) {
    const auto [rows, columns] = mask->at("size").get<std::array<int, 2>>();
    if (std::min(rows, columns) < 1) reject("the mask is empty");
    detection.mask = Rle{{columns, rows}, decode_counts(mask->at("counts").get<std::string>())};
  }
  const auto numbers = item.value("keypoints", std::vector<double>());
  for (std::size_t at = 0; at + 3 <= numbers.size(); at += 3) {
    detection.keypoints.push_back({numbers[at], numbers[at + 1], numbers[at + 2]});
  }
  detection.iuv = item.value("uv_data", "");
  return detection;
}

}  // namespace

bool holds_coco_results(const fs::path& path) { return holds_list(path, "image_id", "category_id"); }

bool holds_predictions(const fs::path& path) { return holds_list(path, "file", "category"); }

void for_each_prediction(const fs::path& path, std::span<const std::string> classes,
                         const std::function<void(const fs::path&, std::span<const Detection>)>& visit) {
  std::string image;
  std::vector<Detection> detections;
  const auto hand_over = [&] {
    if (!detections.empty()) visit(image, std::exchange(detections, {}));
  };
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with(',')) line.pop_back();
    std::string name;
    Detection detection;
    try {
      const auto item = nlohmann::json::parse(line);
      name = item.at("file");
      detection = to_detection(item, classes);
    } catch (const std::exception&) {
      continue;
    }
    if (name != image) hand_over();
    image = name;
    detections.push_back(std::move(detection));
  }
  hand_over();
}

}  // namespace cairn
