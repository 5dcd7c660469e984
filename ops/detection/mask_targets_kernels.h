#pragma once

#include <cstdint>

#include "ops/detection/box.h"

namespace cairn {

// In fifths of a cell.
struct Vertex {
  Index x;
  Index y;
};

// The first row whose centre lies below where an edge crosses a column's centre, between x = 5c + 2 and 5c + 3.
// The edge is walked in whole steps along its longer axis, as the COCO API does. `left` and `right` lie on either side.
CAIRN_SHARED inline Index crossing_row(Vertex left, Vertex right, Index column) {
  const Index run = right.x - left.x;
  const Index rise = right.y - left.y;
  const Index ahead = 5 * column + 2 - left.x;
  Index y = 0;
  if (run >= larger(rise, -rise)) {
    y = (2 * (left.y * run + rise * (rise < 0 ? ahead + 1 : ahead)) + run) / (2 * run);
  } else if (rise > 0) {
    y = left.y + ceil_div((2 * ahead + 1) * rise, 2 * run) - 1;
  } else {
    y = right.y + (2 * (run - ahead) - 1) * -rise / (2 * run);
  }
  return ceil_div(larger<Index>(y - 2, 0), 5);
}

// Item: a column of an RoI.
struct MaskTargets {
  Boxes boxes;
  Indices objects;
  Indices object_starts;
  Indices polygon_starts;
  Finite points;
  Index side;
  std::int32_t* targets;

  // The clamp keeps the products in crossing_row within 64 bits.
  CAIRN_SHARED static Index fifths(float cells) {
    return static_cast<Index>(smaller(larger(5 * cells + 0.5F, -0x1p28F), 0x1p28F));
  }

  CAIRN_SHARED void operator()(Index item) const {
    const Index roi = item / side;
    const Index column = item % side;
    const Box box = boxes[roi];
    const float x_scale = static_cast<float>(side) / larger(box.width(), 0.1F);
    const float y_scale = static_cast<float>(side) / larger(box.height(), 0.1F);
    const auto vertex = [&](Index point) {
      return Vertex{fifths((points[2 * point] - box.x0) * x_scale), fifths((points[2 * point + 1] - box.y0) * y_scale)};
    };

    const Index object = objects[roi];
    std::uint64_t covered = 0;  // a bit for each row
    for (Index polygon = object_starts[object], end = object_starts[object + 1]; polygon < end; ++polygon) {
      const Index first = polygon_starts[polygon];
      const Index last = polygon_starts[polygon + 1];
      if (last <= first) continue;
      std::uint64_t inside = 0;
      Vertex from = vertex(last - 1);
      for (Index point = first; point < last; ++point) {
        const Vertex to = vertex(point);
        if ((from.x > 5 * column + 2) != (to.x > 5 * column + 2)) {
          const Index row = from.x < to.x ? crossing_row(from, to, column) : crossing_row(to, from, column);
          if (row < side) inside ^= ~std::uint64_t{0} << row;
        }
        from = to;
      }
      covered |= inside;
    }
    for (Index row = 0; row < side; ++row) {
      targets[(roi * side + row) * side + column] = static_cast<std::int32_t>(covered >> row & 1);
    }
  }
};
CAIRN_CUDA_KERNEL(MaskTargets);

}  // namespace cairn
