#pragma once

#include <vector>

#include "data/dataset.h"

namespace cairn {

struct Splits {
  std::vector<Source> train;
  std::vector<Source> val;       // empty where the folder has no such split
  std::vector<fs::path> unused;  // other annotations and lists
};

// Finds the COCO files or VOC folders below `folder`, their images, and their splits, which their names tell.
// COCO files whose annotations have the `wanted` field, if one is given, come before all others.
Splits discover_data(const fs::path& folder, std::string_view wanted = {});

}  // namespace cairn
