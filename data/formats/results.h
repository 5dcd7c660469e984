#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

// Reads COCO results, joined to the dataset by id, or predictions, joined by file name and class name.
// Joining by name skips other images and classes, and so does joining by id for the images that a list left out.
// `notes` gets a line for each kind that was skipped, and for names that were matched in another spelling.
std::vector<Detection> read_detections(const fs::path& path, const Dataset& dataset,
                                       std::vector<std::string>* notes = nullptr);

// COCO results as JSON text, under the dataset's own image and category ids. A class without an id is left out.
std::string coco_results_json(const Dataset& dataset, std::span<const Detection> detections);

// The text of a JSON list with one detection a line, made image by image.
class DetectionList {
 public:
  static constexpr std::string_view kOpening = "[";
  static constexpr std::string_view kClosing = "\n]\n";

  // The next entries: {"file", "category", "score", "bbox", "segmentation"}.
  std::string predictions(const fs::path& file, std::span<const std::string> classes,
                          std::span<const Detection> detections);
  // `image` and `category` are each a key with its value.
  std::string entry(std::string_view image, std::string_view category, const Detection& detection);

 private:
  bool is_empty_ = true;
};

// Whether a file has the very form that Cairn gives such a list.
bool holds_coco_results(const fs::path& path);
bool holds_predictions(const fs::path& path);

// Reads a file that holds_predictions(), one image at a time. Other classes, and lines of another form, are skipped.
void for_each_prediction(const fs::path& path, std::span<const std::string> classes,
                         const std::function<void(const fs::path& image, std::span<const Detection>)>& visit);

}  // namespace cairn
