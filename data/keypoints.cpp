#include "data/keypoints.h"

#include <numeric>
#include <set>

#include <fmt/format.h>

#include "engine/graph/portable.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

constexpr std::array kCocoSigmas{0.026, 0.025, 0.025, 0.035, 0.035, 0.079, 0.079, 0.072, 0.072,
                                 0.062, 0.062, 0.107, 0.107, 0.087, 0.087, 0.089, 0.089};
constexpr double kOtherSigma = 0.05;

std::vector<std::string> numbers_as_names(std::size_t count) {
  std::vector<std::string> names;
  while (names.size() < count) names.push_back(std::to_string(names.size() + 1));
  return names;
}

// Two names are a pair if they differ only in a word for the side.
Skeleton::Pairs swaps_by_name(const Skeleton& skeleton) {
  constexpr std::string_view kSides[][2] = {
      {"left", "right"}, {"Left", "Right"}, {"LEFT", "RIGHT"}, {"l", "r"}, {"L", "R"}};
  Skeleton::Pairs swaps;
  for (const std::string& name : skeleton.names) {
    for (const auto& [left, right] : kSides) {
      for (auto at = name.find(left); at != std::string::npos; at = name.find(left, at + 1)) {
        const auto is_lower = [&](std::size_t i) { return i < name.size() && name[i] >= 'a' && name[i] <= 'z'; };
        if (left == "l" && (is_lower(at - 1) || is_lower(at + 1))) continue;  // "heel" has no side
        std::string twin = std::string(name).replace(at, left.size(), right);
        if (skeleton.find(twin) < skeleton.names.size()) swaps.push_back({name, std::move(twin)});
      }
    }
  }
  return swaps;
}

void check_skeleton(const Skeleton& skeleton) {
  const auto check_names = [&](std::string_view key, const std::optional<Skeleton::Pairs>& pairs, bool distinct) {
    std::set<std::string> seen;
    for (const auto& pair : pairs.value_or(Skeleton::Pairs())) {
      for (const std::string& name : pair) {
        if (skeleton.find(name) == skeleton.names.size()) {
          reject("model.keypoints.{}: {} is not one of {}", key, name, fmt::join(skeleton.names, ", "));
        }
        if (distinct && !seen.insert(name).second) reject("model.keypoints.{}: {} is in two places", key, name);
      }
    }
  };
  check_names("swaps", skeleton.swaps, true);
  check_names("limbs", skeleton.limbs, false);
  if (skeleton.sigmas.size() != skeleton.names.size()) {
    reject("model.keypoints.sigmas has {} numbers for {} keypoints", skeleton.sigmas.size(), skeleton.names.size());
  }
}

}  // namespace

bool is_named(const Skeleton& skeleton) { return skeleton.names != numbers_as_names(skeleton.names.size()); }

Skeleton complete_skeleton(Skeleton given, const Dataset& dataset) {
  for (const Skeleton& stated : dataset.skeletons) {
    if (stated.names.empty()) continue;
    if (given.names.empty()) given.names = stated.names;
    if (!given.swaps) given.swaps = stated.swaps;
    if (!given.limbs) given.limbs = stated.limbs;
    if (stated.names != given.names) {
      reject("a category has the keypoints [{}], but the model has [{}]; all classes and sources must share one list",
             fmt::join(stated.names, ", "), fmt::join(given.names, ", "));
    }
  }
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      const std::size_t count = object.keypoints.size();
      if (given.names.empty()) given.names = numbers_as_names(count);
      if (count == 0 || count == given.names.size()) continue;
      reject(
          "{}: the object at [{}] has {} keypoints, but the model has {}; write 0, 0, 0 for one that is not labelled",
          record.path.string(), fmt::join(to_xywh(object.box), ", "), count, given.names.size());
    }
  }
  if (!given.swaps && is_named(given)) given.swaps = swaps_by_name(given);
  if (given.sigmas.empty()) {
    given.sigmas.assign(given.names.size(), kOtherSigma);
    if (given.names.size() == kCocoSigmas.size()) std::ranges::copy(kCocoSigmas, given.sigmas.begin());
  }
  check_skeleton(given);
  return given;
}

void check_keypoint_convention(const Dataset& dataset) {
  Index total = 0;
  Index astray = 0;
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) {
      const Rect& box = object.box;
      const double slack = 2 + std::max(box.width(), box.height()) / 4;
      for (const auto& [x, y, visibility] : object.keypoints) {
        const double outside = std::max({box.x0 - x, x - box.x1, box.y0 - y, y - box.y1});
        total += visibility > 0;
        astray += visibility > 0 && (outside > slack || std::max(x, y) <= 1);
      }
    }
  }
  if (2 * astray <= total) return;
  reject(
      "{} of {} keypoints are far from their objects' boxes, or in the first pixel. They may be fractions (0-1) or "
      "relative to the box, but COCO's are in the image's pixels",
      astray, total);
}

std::vector<int> mirror_twins(const Skeleton& skeleton) {
  std::vector<int> twins(skeleton.names.size());
  std::ranges::iota(twins, 0);
  for (const auto& [one, other] : skeleton.swaps.value_or(Skeleton::Pairs())) {
    std::swap(twins.at(skeleton.find(one)), twins.at(skeleton.find(other)));
  }
  return twins;
}

}  // namespace cairn
