#include "data/hold_out.h"

#include <map>
#include <ranges>

#include <xxhash.h>

#include "data/copies.h"
#include "data/survey.h"

namespace cairn {
namespace {

// In [0, 1). Those below the share validate.
double draw_for(const ImageRecord& original, std::uint32_t seed) {
  const std::string name = original_name(original.name);
  return static_cast<double>(XXH3_64bits_withSeed(name.data(), name.size(), seed) >> 11) * 0x1p-53;
}

// It falls in steps, so that a few more images seldom change it.
double share_to_hold_out(std::size_t images) {
  constexpr double kMostImages = 2000;
  double share = 0.2;
  while (share * static_cast<double>(images) > kMostImages) share /= 2;
  return share;
}

}  // namespace

std::vector<Side> hold_out(const Dataset& dataset, std::uint32_t seed) {
  const std::size_t count = dataset.images.size();
  const Copies copies = find_copies(addresses(dataset.images));
  std::map<std::pair<double, int>, std::vector<int>> groups;
  for (const auto [image, original] : std::views::enumerate(copies.original)) {
    groups[{draw_for(dataset.images[original], seed), original}].push_back(static_cast<int>(image));
  }

  std::vector<int> spare = count_by_class(dataset);
  for (int& objects : spare) objects /= 2;
  const double share = share_to_hold_out(count);
  const double expected = share * static_cast<double>(count);
  std::vector<Side> sides(count, Side::train);
  std::size_t held = 0;
  for (const auto& [order, images] : groups) {
    if (static_cast<double>(held) >= (order.first < share ? 1.4 : 0.6) * expected) break;
    std::map<int, int> taken;
    for (const int image : images) {
      for (const Object& object : dataset.images[image].objects) ++taken[object.label];
    }
    if (2 * (held + images.size()) > count ||
        std::ranges::any_of(taken, [&](const auto& entry) { return entry.second > spare[entry.first]; })) {
      continue;
    }
    for (const auto& [label, objects] : taken) spare[label] -= objects;
    for (const int image : images) sides[image] = Side::val;
    held += images.size();
  }
  return sides;
}

void place_new_images(std::span<const ImageRecord* const> images, std::vector<Side>& sides) {
  const std::size_t fresh = std::ranges::count(sides, Side::unknown);
  if (fresh == 0) return;
  const double share = share_to_hold_out(sides.size() - fresh);
  const Copies copies = find_copies(images);
  // A new file can link two groups. Then its very bytes count for more than a name, and training for more than not.
  std::vector<Side> of_twins(sides.size());
  std::vector<Side> of_groups(sides.size());
  for (std::size_t i = 0; i < sides.size(); ++i) {
    for (Side* side : {&of_twins[copies.twin[i]], &of_groups[copies.original[i]]}) {
      if (*side != Side::train && sides[i] != Side::unknown) *side = sides[i];
    }
  }
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const int original = copies.original[i];
    if (sides[i] == Side::unknown) sides[i] = of_twins[copies.twin[i]];
    if (sides[i] == Side::unknown) sides[i] = of_groups[original];
    if (sides[i] == Side::unknown) sides[i] = draw_for(*images[original], 0) < share ? Side::val : Side::train;
  }
}

}  // namespace cairn
