#pragma once

#include <cstdint>

#include "data/geometry.h"
#include "data/image/image.h"

namespace cairn {

// Brings the shorter side to `short_side`, or less if the longer would pass `max_side`. Rounds as Detectron2 does.
Size resized_size(Size size, int short_side, int max_side);

Size padded_size(Size size, int multiple);

inline Size transposed(Size size) { return {size.height, size.width}; }

struct Window {
  int x = 0;
  int y = 0;
  Size size;
};

// Resizes with a triangle filter that widens when shrinking, bit for bit as Pillow's bilinear, then mirrors if `flip`.
// Writes the top left corner of `out`, whose rows hold `out_width` pixels.
void resize_image(const Image& image, Size size, bool flip, std::uint8_t* out, int out_width);

// The same for one window of the resized image, at the cost of that window alone.
void resize_window(const Image& image, Size size, const Window& window, bool flip, std::uint8_t* out, int out_width);

}  // namespace cairn
