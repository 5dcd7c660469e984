#include "tools/detection/shares.h"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace cairn {
namespace {

nlohmann::ordered_json packed(const Detection& detection) {
  const Rect& box = detection.box;
  nlohmann::ordered_json fields{detection.image, detection.label, detection.score, box.x0, box.y0, box.x1, box.y1};
  fields.push_back(detection.mask ? encode_counts(detection.mask->counts) : "");
  fields.push_back(detection.iuv);
  fields.push_back(detection.extras);
  for (const auto& [x, y, score] : detection.keypoints) fields.push_back({x, y, score});
  return fields;
}

Detection unpacked(const nlohmann::ordered_json& fields, const Dataset& dataset) {
  Detection detection{fields[0], fields[1], fields[2], {fields[3], fields[4], fields[5], fields[6]}};
  if (const std::string counts = fields[7]; !counts.empty()) {
    detection.mask = Rle{dataset.images[detection.image].size, decode_counts(counts)};
  }
  detection.iuv = fields[8];
  fields[9].get_to(detection.extras);
  for (std::size_t at = 10; at < fields.size(); ++at)
    detection.keypoints.push_back({fields[at][0], fields[at][1], fields[at][2]});
  return detection;
}

}  // namespace

std::vector<int> share_of(const Dataset& dataset, int rank, int ranks) {
  std::vector<int> share;
  for (int image = rank; image < std::ssize(dataset.images); image += ranks) share.push_back(image);
  return share;
}

std::string pack_detections(std::span<const Detection> detections) {
  auto list = nlohmann::ordered_json::array();
  std::ranges::transform(detections, std::back_inserter(list), packed);
  return list.dump();
}

void merge_detections(std::vector<Detection>& detections, const std::string& packed, const Dataset& dataset) {
  const auto earlier = std::ssize(detections);
  for (const auto& fields : nlohmann::ordered_json::parse(packed)) detections.push_back(unpacked(fields, dataset));
  std::ranges::inplace_merge(detections, detections.begin() + earlier, {}, &Detection::image);
}

}  // namespace cairn
