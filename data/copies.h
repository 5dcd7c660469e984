#pragma once

#include <span>
#include <string>
#include <vector>

#include "data/dataset.h"

// Images that show one photograph: files with the same bytes, and augmented copies, which their names tell.
namespace cairn {

// Each holds an index for each image.
struct Copies {
  std::vector<int> twin;      // the first image with the same bytes
  std::vector<int> original;  // one image for its whole group: the oldest of those that are not named as copies
};

// An image whose file is not there is judged by its name alone.
Copies find_copies(std::span<const ImageRecord* const> images);

// "day1/IMG 12_flip.jpg" and "day1/img-12_jpg.rf.0a1b.jpg" give "day1/img_12".
std::string original_name(const fs::path& image);

}  // namespace cairn
