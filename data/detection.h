#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/geometry.h"
#include "data/mask.h"
#include "data/skeleton.h"

namespace cairn {

struct Detection {
  int image = 0;  // an index into Dataset::images, or into a list of files
  int label = 0;
  double score = 0;
  Rect box;  // in the original image's pixels
  std::optional<Rle> mask;
  std::vector<Keypoint> keypoints;
  std::string iuv;                                    // see data/image/iuv.h
  std::map<std::string, std::vector<double>> extras;  // any other head's results, by their names in files
};

}  // namespace cairn
