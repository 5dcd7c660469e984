#pragma once

// Dividing a data set's images among ranks, and joining their detections.

#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

// The ranks take the images in turn.
std::vector<int> share_of(const Dataset& dataset, int rank, int ranks);

// As text that loses no bit.
std::string pack_detections(std::span<const Detection> detections);
// Adds another rank's, and keeps all ordered by image.
void merge_detections(std::vector<Detection>& detections, const std::string& packed, const Dataset& dataset);

}  // namespace cairn
