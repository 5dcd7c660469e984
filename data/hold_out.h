#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "data/dataset.h"

// Divides images between training and validation. A group of copies goes to one side, by a hash of its original's name,
// so an image's side does not depend on which others there are.
namespace cairn {

enum class Side { unknown, train, val };

// About a fifth validate. A small set's draw is corrected where it strays far, or takes over half of a class's objects.
std::vector<Side> hold_out(const Dataset& dataset, std::uint32_t seed);

// Gives a side to each image that has none: that of its copies, or else by the hash.
void place_new_images(std::span<const ImageRecord* const> images, std::vector<Side>& sides);

}  // namespace cairn
