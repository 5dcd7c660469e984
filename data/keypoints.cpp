#include "data/keypoints.h"

#include <limits>
#include <numeric>
#include <set>

#include <fmt/format.h>
#include <opencv2/imgproc.hpp>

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

double keypoint_similarity(std::span<const Keypoint> found, const Object& truth, std::span<const double> sigmas) {
  const bool labelled = truth.has_keypoints();
  const auto [x, y, width, height] = to_xywh(truth.box);
  // Without labels, the distance is to the box grown by its own size on each side.
  const auto beyond = [](double at, double start, double size) {
    return std::max({0.0, start - size - at, at - (start + 2 * size)});
  };
  double sum = 0;
  int count = 0;
  for (std::size_t k = 0; k < found.size(); ++k) {
    if (labelled && !truth.keypoints[k].is_labelled()) continue;
    const double dx = labelled ? found[k].x - truth.keypoints[k].x : beyond(found[k].x, x, width);
    const double dy = labelled ? found[k].y - truth.keypoints[k].y : beyond(found[k].y, y, height);
    const double spread = 8 * sigmas[k] * sigmas[k] * (truth.area + std::numeric_limits<double>::epsilon());
    sum += std::exp(-(dx * dx + dy * dy) / spread);
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

std::vector<Keypoint> find_keypoints(std::span<const float> logits, int side, const Rect& box,
                                     std::array<double, 2> to_original) {
  const int cells = side * side;
  const int count = static_cast<int>(logits.size()) / cells;
  const double width = std::max(static_cast<float>(box.width()), 1.F);
  const double height = std::max(static_cast<float>(box.height()), 1.F);
  const cv::Size pixels(cvCeil(width), cvCeil(height));
  std::vector<Keypoint> keypoints;
  cv::Mat_<float> map(side, side);
  cv::Mat stretched;
  for (int k = 0; k < count; ++k) {
    for (int cell = 0; cell < cells; ++cell) map(cell / side, cell % side) = logits[cell * count + k];
    cv::resize(map, stretched, pixels, 0, 0, cv::INTER_CUBIC);
    double top = 0;
    cv::Point peak;
    cv::minMaxLoc(stretched, nullptr, &top, nullptr, &peak);
    // The softmax is over the head's own cells, so that a score does not depend on the size of the box.
    double sum = 0;
    for (const float logit : map) sum += std::exp(logit - top);
    keypoints.push_back({(box.x0 + (peak.x + 0.5) * width / pixels.width) * to_original[0] - 0.5,
                         (box.y0 + (peak.y + 0.5) * height / pixels.height) * to_original[1] - 0.5,
                         1 / std::max<double>(sum, std::numeric_limits<float>::min())});
  }
  return keypoints;
}

}  // namespace cairn
