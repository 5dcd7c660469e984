#pragma once

#include "ops/detection/box.h"

namespace cairn {

// Item: an RoI.
struct FindKeypointCells {
  Boxes boxes;
  Indices objects;
  Finite keypoints;
  Index count;
  Index side;
  std::int32_t* cells;
  std::int32_t* usable;

  // -1 outside. The far edge belongs to the last cell. Detectron2 too multiplies by a reciprocal.
  CAIRN_SHARED Index cell_along(float at, float low, float high) const {
    if (at == high) return side - 1;
    const float cell = (at - low) * (1 / (high - low) * static_cast<float>(side));
    return cell >= 0 && cell < static_cast<float>(side) ? static_cast<Index>(cell) : -1;
  }

  CAIRN_SHARED void operator()(Index roi) const {
    const Box box = boxes[roi];
    const Index object = objects[roi];
    usable[roi] = 0;
    for (Index k = 0; k < count; ++k) {
      const Index at = 3 * (object * count + k);
      const Index column = cell_along(keypoints[at], box.x0, box.x1);
      const Index row = cell_along(keypoints[at + 1], box.y0, box.y1);
      const bool found = keypoints[at + 2] > 0 && column >= 0 && row >= 0;
      cells[roi * count + k] = static_cast<std::int32_t>(found ? row * side + column : side * side);
      if (found) usable[roi] = 1;
    }
  }
};
CAIRN_CUDA_KERNEL(FindKeypointCells);

}  // namespace cairn
