#pragma once

// The checks of a job's data that `cairn check` and `cairn train` share.

#include <string>
#include <vector>

#include "engine/train/task.h"

namespace cairn {

// The training objects, as large as they are at input.test_short_side, against the anchors.
struct AnchorFit {
  std::vector<int> nearest;  // for each of model.rpn.anchor_sizes, the objects that fit it best
  int too_small = 0;         // these three fit none: even a centred anchor would count as background
  int too_large = 0;
  int too_thin = 0;
};

struct Review {
  AnchorFit anchors;
  std::vector<Problem> shared_images;  // of data.val
  std::vector<std::string> warnings;
};

Review review(const DetectionTask& task);

// Refuses labels from which a new run would learn nothing, or nonsense.
void require_sound_labels(const DetectionTask& task);

// A line for each thing that is left out or shared, up to `most` of each kind, and for each warning.
std::vector<std::string> review_lines(const DetectionTask& task, const Review& found, std::size_t most);

}  // namespace cairn
