#pragma once

#include "ops/detection/box.h"

namespace cairn {

// One level's anchors of one aspect ratio. Item: a pixel.
struct MakeAnchors {
  Index width;
  Index stride;
  Index ratios;
  float half_width;
  float half_height;
  float* anchors;  // the first of them

  CAIRN_SHARED void operator()(Index pixel) const {
    const Index row = pixel / width;
    const auto x = static_cast<float>((pixel - row * width) * stride);
    const auto y = static_cast<float>(row * stride);
    store_box(anchors, pixel * ratios, {x - half_width, y - half_height, x + half_width, y + half_height});
  }
};
CAIRN_CUDA_KERNEL(MakeAnchors);

}  // namespace cairn
