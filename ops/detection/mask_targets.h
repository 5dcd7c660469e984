#pragma once

#include "ops/detection/types.h"

namespace cairn {

// An object's mask is the union of its polygons, each filled by the even-odd rule.
struct Outlines {
  Tensor points;          // [P, 2]
  Tensor polygon_starts;  // i32[Q + 1], into the points
  Tensor object_starts;   // i32[N * G + 1], into the polygons
};

// Draws each of `objects` (i32[R], image * G + object) as seen in its box (boxes[R, 4]) -> i32[R, side, side], 0 or 1.
// Like the COCO API, it rounds vertices to a fifth of a cell and takes the cells whose centre is inside.
Tensor mask_targets(const Scope& scope, const Tensor& boxes, const Tensor& objects, const Outlines& outlines,
                    Index side);

}  // namespace cairn
