#pragma once

#include <cstdint>

#include "data/geometry.h"
#include "data/image.h"

namespace cairn {

// Brings the shorter side to `short_side`, or less if the longer would pass `max_side`. Rounds as Detectron2 does.
Size resized_size(Size size, int short_side, int max_side);

Size padded_size(Size size, int multiple);

// Resizes with a triangle filter that widens when shrinking, bit for bit as Pillow's bilinear, then mirrors if `flip`.
// Writes the top left corner of `out`, whose rows hold `out_width` pixels.
void resize_image(const Image& image, Size size, bool flip, std::uint8_t* out, int out_width);

}  // namespace cairn
