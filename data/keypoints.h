#pragma once

#include <span>
#include <vector>

#include "data/dataset.h"

namespace cairn {

// Fills what `given` leaves unset from the data, and refuses data that does not fit it.
// The swaps stay unset if the keypoints have no names but their numbers.
Skeleton complete_skeleton(Skeleton given, const Dataset& dataset);

// For each keypoint of a complete skeleton, the one that takes its place in a mirror.
std::vector<int> mirror_twins(const Skeleton& skeleton);

// COCO's object keypoint similarity, from 0 to 1. Both sets have one keypoint for each sigma, or none.
double keypoint_similarity(std::span<const Keypoint> found, const Object& truth, std::span<const double> sigmas);

// The peaks of a head's logits [side, side, K], once they are stretched to the pixels of `box`. `to_original` scales
// each axis from the box's image to the original one.
std::vector<Keypoint> find_keypoints(std::span<const float> logits, int side, const Rect& box,
                                     std::array<double, 2> to_original);

// Refuses keypoints that, taken together, are not in the pixels of their images. A head would learn nothing from them.
void check_keypoint_convention(const Dataset& dataset);

// False where the keypoints have only their numbers.
bool is_named(const Skeleton& skeleton);

}  // namespace cairn
