#pragma once

// The boxes of a run's last validation, which let a report be made without running the model.

#include <span>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

constexpr const char* kDetectionsFile = "detections.safetensors";  // in a run's folder

struct SavedDetections {
  int iteration = 0;
  std::vector<Detection> detections;
};

void save_detections(const fs::path& path, const Dataset& dataset, int iteration,
                     std::span<const Detection> detections);

// Refuses a file that was saved for other data.
SavedDetections load_detections(const fs::path& path, const Dataset& dataset);

}  // namespace cairn
