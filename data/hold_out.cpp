#include "data/hold_out.h"

#include <map>

#include "data/survey.h"
#include "engine/graph/random.h"

namespace cairn {

std::vector<bool> hold_out(const Dataset& dataset, std::uint32_t seed) {
  constexpr std::size_t kMostImages = 2000;
  // Roboflow's augmented copies of one photograph share their name up to ".rf.", and must stay on one side.
  std::map<std::uint64_t, std::vector<int>> groups;
  for (int i = 0; i < std::ssize(dataset.images); ++i) {
    const std::string name = dataset.images[i].path.filename().string();
    const auto words =
        Random{seed, random_purpose("hold out")}.words(random_purpose(name.substr(0, name.find(".rf."))));
    groups[std::uint64_t{words[0]} << 32 | words[1]].push_back(i);
  }

  std::vector<int> spare = count_by_class(dataset);
  for (int& count : spare) count /= 2;
  std::vector<bool> held(dataset.images.size());
  std::size_t total = 0;
  for (const auto& [order, images] : groups) {
    if (total >= std::min((held.size() + 3) / 5, kMostImages)) break;
    std::map<int, int> taken;
    for (const int image : images) {
      for (const Object& object : dataset.images[image].objects) ++taken[object.label];
    }
    if (2 * (total + images.size()) > held.size() ||
        std::ranges::any_of(taken, [&](const auto& entry) { return entry.second > spare[entry.first]; })) {
      continue;
    }
    for (const auto& [label, count] : taken) spare[label] -= count;
    for (const int image : images) held[image] = true;
    total += images.size();
  }
  return held;
}

}  // namespace cairn
