#pragma once

#include <utility>
#include <vector>

#include "data/dataset.h"

// Facts about a data set that has been read.
namespace cairn {

std::vector<const ImageRecord*> addresses(const std::vector<ImageRecord>& images);

// Objects of each class as annotated, with crowds and dropped ones.
std::vector<int> count_by_class(const Dataset& dataset);

// The same without those.
std::vector<int> count_trainable(const Dataset& dataset);

// Refuses a data set that has no object to learn from.
void require_objects(const Dataset& dataset, const fs::path& annotations);

// The most objects in one image, without crowds and dropped ones.
int most_objects(const Dataset& dataset);

// Images of validation, each with one of training.
struct SharedImages {
  std::vector<std::pair<fs::path, fs::path>> twins;   // with the same bytes
  std::vector<std::pair<fs::path, fs::path>> copies;  // by their names
};

SharedImages shared_images(const Dataset& train, const Dataset& val);

}  // namespace cairn
