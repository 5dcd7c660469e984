#include "data/survey.h"

#include <map>
#include <tuple>
#include <unordered_map>

#include <xxhash.h>

namespace cairn {

std::vector<const ImageRecord*> addresses(const std::vector<ImageRecord>& images) {
  std::vector<const ImageRecord*> pointers;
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

int most_objects(const Dataset& dataset) {
  std::ptrdiff_t most = 0;
  for (const ImageRecord& record : dataset.images) {
    most = std::max(most, std::ranges::count_if(record.objects, &Object::trainable));
  }
  return static_cast<int>(most);
}

std::vector<std::pair<fs::path, fs::path>> shared_images(const Dataset& train, const Dataset& val) {
  // A file is read only where the other set has one of the same length and size.
  const auto measures = [](const ImageRecord& record) {
    return std::tuple(fs::file_size(record.path), record.size.width, record.size.height);
  };
  const auto hash = [](const fs::path& path) {
    const std::string bytes = read_file(path);
    return XXH3_64bits(bytes.data(), bytes.size());
  };
  std::map<std::tuple<std::uintmax_t, int, int>, std::vector<int>> alike;
  for (int i = 0; i < std::ssize(val.images); ++i) alike[measures(val.images[i])].push_back(i);

  std::unordered_map<std::uint64_t, const fs::path*> in_train;
  std::map<int, std::uint64_t> suspects;
  for (const ImageRecord& record : train.images) {
    const auto found = alike.find(measures(record));
    if (found == alike.end()) continue;
    in_train.emplace(hash(record.path), &record.path);
    for (const int i : std::exchange(found->second, {})) suspects[i] = hash(val.images[i].path);
  }
  std::vector<std::pair<fs::path, fs::path>> shared;
  for (const auto& [i, value] : suspects) {
    const auto twin = in_train.find(value);
    if (twin != in_train.end()) shared.emplace_back(val.images[i].path, *twin->second);
  }
  return shared;
}

}  // namespace cairn
