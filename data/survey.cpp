#include "data/survey.h"

#include <algorithm>
#include <unordered_map>

#include "data/copies.h"
#include "engine/io/error.h"

namespace cairn {

std::vector<const ImageRecord*> addresses(const std::vector<ImageRecord>& images) {
  std::vector<const ImageRecord*> pointers;
  pointers.reserve(images.size());
  for (const ImageRecord& image : images) pointers.push_back(&image);
  return pointers;
}

std::vector<int> count_by_class(const Dataset& dataset) {
  std::vector<int> counts(dataset.classes.size());
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) ++counts[object.label];
  }
  return counts;
}

std::vector<int> count_trainable(const Dataset& dataset) {
  std::vector<int> counts(dataset.classes.size());
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) counts[object.label] += object.trainable();
  }
  return counts;
}

void require_objects(const Dataset& dataset, const fs::path& annotations) {
  if (most_objects(dataset) > 0) return;
  std::ptrdiff_t crowds = 0;
  for (const ImageRecord& record : dataset.images) crowds += std::ranges::count(record.objects, true, &Object::crowd);
  std::string cause = "no object is annotated";
  if (!dataset.problems.empty()) cause = "no object can be used, as in " + describe(dataset.problems[0]);
  if (crowds > 0)
    cause = fmt::format(R"(its {} objects are crowds: set "iscrowd" to 0 where each is one object)", crowds);
  reject("{}: there is nothing to train on, as {}", annotations.string(), cause);
}

int most_objects(const Dataset& dataset) {
  std::ptrdiff_t most = 0;
  for (const ImageRecord& record : dataset.images) {
    most = std::max(most, std::ranges::count_if(record.objects, &Object::trainable));
  }
  return static_cast<int>(most);
}

SharedImages shared_images(const Dataset& train, const Dataset& val) {
  std::vector<const ImageRecord*> images = addresses(train.images);
  images.append_range(addresses(val.images));
  const Copies copies = find_copies(images);
  const int trained = static_cast<int>(train.images.size());
  std::unordered_map<int, int> in_train;  // an image of each group
  for (int i = 0; i < trained; ++i) in_train.emplace(copies.original[i], i);
  SharedImages shared;
  for (int i = trained; i < std::ssize(images); ++i) {
    if (copies.twin[i] < trained) {
      shared.twins.emplace_back(images[i]->path, images[copies.twin[i]]->path);
    } else if (const auto copy = in_train.find(copies.original[i]); copy != in_train.end()) {
      shared.copies.emplace_back(images[i]->path, images[copy->second]->path);
    }
  }
  return shared;
}

}  // namespace cairn
