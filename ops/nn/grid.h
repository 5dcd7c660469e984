#pragma once

#include "engine/graph/portable.h"

namespace cairn {

struct Pixel {
  Index image;
  Index y;
  Index x;
};

// The last three axes of an NHWC tensor.
struct Grid {
  Index height;
  Index width;
  Index channels;

  CAIRN_SHARED Pixel pixel(Index index) const {
    const Index row = index / width;
    return {row / height, row % height, index - row * width};
  }
  // Of a pixel's first channel.
  CAIRN_SHARED Index offset(Index image, Index y, Index x) const {
    return ((image * height + y) * width + x) * channels;
  }
};

}  // namespace cairn
