#include "tools/detection/saved_detections.h"

#include "engine/io/console.h"
#include "engine/io/safetensors.h"

namespace cairn {
namespace {

constexpr const char* kRows = "detections";
constexpr Index kColumns = 7;  // image, label, score and the box's corners

}  // namespace

void save_detections(const fs::path& path, const Dataset& dataset, int iteration,
                     std::span<const Detection> detections) {
  std::vector<float> rows;
  for (const Detection& one : detections) {
    for (const double value :
         {1.0 * one.image, 1.0 * one.label, one.score, one.box.x0, one.box.y0, one.box.x1, one.box.y1}) {
      rows.push_back(static_cast<float>(value));
    }
  }
  write_tensors(path, {{kRows, {std::ssize(detections), kColumns}, rows}},
                {{"iteration", std::to_string(iteration)}, {"data", std::to_string(fingerprint(dataset))}});
}

SavedDetections load_detections(const fs::path& path, const Dataset& dataset) {
  const TensorFile file(path);
  const std::vector<float> rows = file.floats(kRows);
  Metadata metadata = file.metadata();
  if (metadata["data"] != std::to_string(fingerprint(dataset))) {
    reject("data.val has changed since {} was saved", path.string());
  }
  const auto index = [&](float value, std::size_t count) {
    if (!(value >= 0 && value < static_cast<float>(count))) reject("{}: the file is damaged", path.string());
    return static_cast<int>(value);
  };
  SavedDetections saved{leading_integer(metadata["iteration"]).value_or(0)};
  for (std::size_t at = 0; at + kColumns <= rows.size(); at += kColumns) {
    const float* row = &rows[at];
    saved.detections.push_back({index(row[0], dataset.images.size()),
                                index(row[1], dataset.classes.size()),
                                row[2],
                                {row[3], row[4], row[5], row[6]}});
  }
  return saved;
}

}  // namespace cairn
