#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

// Reads COCO results, joined to the dataset by id, or predictions, joined by file name and class name.
// Joining by name skips other images and classes, and so does joining by id for the images that a list left out.
std::vector<Detection> read_detections(const fs::path& path, const Dataset& dataset);

// COCO results as JSON text, under the dataset's own image and category ids. A class without an id is left out.
std::string coco_results_json(const Dataset& dataset, std::span<const Detection> detections);

// A JSON list of {"file", "category", "score", "bbox", "segmentation"}. Detection::image indexes `files`.
std::string predictions_json(std::span<const fs::path> files, std::span<const std::string> classes,
                             std::span<const Detection> detections);

}  // namespace cairn
