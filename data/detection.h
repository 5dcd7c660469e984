#pragma once

#include <optional>

#include "data/geometry.h"
#include "data/mask.h"

namespace cairn {

struct Detection {
  int image = 0;  // an index into Dataset::images, or into a list of files
  int label = 0;
  double score = 0;
  Rect box;  // in the original image's pixels
  std::optional<Rle> mask;
};

}  // namespace cairn
