#pragma once

#include <utility>
#include <vector>

#include "data/dataset.h"

// Facts about a data set that has been read.
namespace cairn {

std::vector<const ImageRecord*> addresses(const std::vector<ImageRecord>& images);

// Objects of each class as annotated, with crowds and dropped ones.
std::vector<int> count_by_class(const Dataset& dataset);

// The most objects in one image, without crowds and dropped ones.
int most_objects(const Dataset& dataset);

// Each image of `val` that has the same bytes as one of `train`, with that one.
std::vector<std::pair<fs::path, fs::path>> shared_images(const Dataset& train, const Dataset& val);

}  // namespace cairn
