#pragma once

#include <vector>

#include "data/dataset.h"

namespace cairn {

// Fills what `given` leaves unset from the data, and refuses data that does not fit it.
// The swaps stay unset if the keypoints have no names but their numbers.
Skeleton complete_skeleton(Skeleton given, const Dataset& dataset);

// For each keypoint of a complete skeleton, the one that takes its place in a mirror.
std::vector<int> mirror_twins(const Skeleton& skeleton);

// Refuses keypoints that, taken together, are not in the pixels of their images. A head would learn nothing from them.
void check_keypoint_convention(const Dataset& dataset);

// False where the keypoints have only their numbers.
bool is_named(const Skeleton& skeleton);

}  // namespace cairn
