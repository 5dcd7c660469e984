#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace cairn {

// As in COCO's files, and unlike every other coordinate, x and y are whole at the centres of pixels.
struct Keypoint {
  double x = 0;
  double y = 0;
  double score = 0;  // in an annotation, COCO's visibility: 0 is unlabelled

  bool is_labelled() const { return score > 0; }
};

// What the keypoints of an object mean.
struct Skeleton {
  using Pairs = std::vector<std::array<std::string, 2>>;

  std::vector<std::string> names;
  std::optional<Pairs> swaps;  // those that change places in a mirror
  std::optional<Pairs> limbs;  // those that pictures join
  std::vector<double> sigmas;  // of OKS

  // names.size() for an unknown name.
  std::size_t find(const std::string& name) const {
    std::size_t index = 0;
    while (index < names.size() && names[index] != name) ++index;
    return index;
  }
};

}  // namespace cairn
