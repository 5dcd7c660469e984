#pragma once

// The arithmetic follows Detectron2's DensePose project operation for operation, so that ties fall the same way.

#include "ops/detection/box.h"

namespace cairn {

// Each RoI with its object.
struct MatchedBoxes {
  Boxes rois;
  Indices objects;
  Boxes truth;
};

// Item: a point of an RoI.
struct PlaceDensePosePoints {
  MatchedBoxes matched;
  Finite points;
  Indices parts;
  Index per_object;
  float side;
  float above_iou;
  std::int32_t* usable;
  float* places;
  std::int32_t* labels;
  std::int32_t* on_body;
  float* u;
  float* v;

  CAIRN_SHARED void operator()(Index item) const {
    const Index roi = item / per_object;
    const Index object = matched.objects[roi];
    const Box box = matched.rois[roi];
    const Box own = matched.truth[object];
    const Index point = object * per_object + item % per_object;
    const Index absent = parts.limit - 1;
    const Index part = parts[point];
    if (item % per_object == 0) usable[roi] = part != absent && iou(box, own) > above_iou ? 1 : 0;

    const float x = own.x0 + points[4 * point] * own.width() - box.x0;
    const float y = own.y0 + points[4 * point + 1] * own.height() - box.y0;
    const bool inside = part != absent && x >= 0 && x < box.width() && y >= 0 && y < box.height();
    places[2 * item] = inside ? x * side / box.width() : 0;
    places[2 * item + 1] = inside ? y * side / box.height() : 0;
    labels[item] = static_cast<std::int32_t>(inside ? part : absent);
    on_body[item] = inside && part > 0 ? 1 : 0;
    u[item] = points[4 * point + 2];
    v[item] = points[4 * point + 3];
  }
};
CAIRN_CUDA_KERNEL(PlaceDensePosePoints);

// Item: a cell of an RoI.
struct ResampleBodies {
  MatchedBoxes matched;
  const std::uint32_t* bodies;
  Index bits;  // along a side of a mask
  Index side;
  std::int32_t* body;

  // The bit nearest to where a cell starts, or -1. The first and the last bit lie on the edges of the object's box.
  CAIRN_SHARED Index bit_along(Index cell, float start, float length, float own_start, float own_length) const {
    const float low = 2 * (start - own_start) / own_length - 1;
    const float high = 2 * (start + length - own_start) / own_length - 1;
    const float at = static_cast<float>(cell) / static_cast<float>(side) * (high - low) + low;
    const float bit = std::rint((at + 1) * (static_cast<float>(bits - 1) / 2));
    return bit >= 0 && bit < static_cast<float>(bits) ? static_cast<Index>(bit) : -1;
  }

  CAIRN_SHARED void operator()(Index item) const {
    const Index roi = item / (side * side);
    const Index object = matched.objects[roi];
    const Box box = matched.rois[roi];
    const Box own = matched.truth[object];
    const Index x = bit_along(item % side, box.x0, box.width(), own.x0, own.width());
    const Index y = bit_along(item / side % side, box.y0, box.height(), own.y0, own.height());
    const Index at = (object * bits + y) * bits + x;
    body[item] = x < 0 || y < 0 ? 0 : static_cast<std::int32_t>(bodies[at / 32] >> at % 32 & 1);
  }
};
CAIRN_CUDA_KERNEL(ResampleBodies);

}  // namespace cairn
