#pragma once

// Why a score that follows the protocol may not be what was meant. Each line names a cause, and what is done about it.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

std::vector<std::string> doubts_about(const Dataset& dataset);

// The cause, where so many masks lie away from their boxes that a mask head has nothing to learn.
std::optional<std::string> masks_against_boxes(const Dataset& dataset);

// Where the detections would fit far better under another convention for their classes or their boxes.
std::vector<std::string> doubts_about(const Dataset& dataset, std::span<const Detection> detections);

}  // namespace cairn
