#pragma once

#include <span>

#include "data/dataset.h"
#include "data/loader/augment.h"

// Each writes one object's annotations to its place, image * G + object, in a batch that has room for them.
namespace cairn {

// `twins` is from mirror_twins(). A keypoint that leaves the image becomes unlabelled.
void place_keypoints(const Object& object, const Augmentation& augmentation, std::span<const int> twins,
                     std::size_t place, Batch& batch);

// A DensePose target is relative to its box, so resizing leaves it as it is.
void place_densepose(const DensePoseTarget& densepose, std::size_t capacity, std::size_t place, Batch& batch);

}  // namespace cairn
