#pragma once

// Box arithmetic for kernels, operation for operation as Detectron2 does it, so that ties fall the same way.

#include <cmath>

#include "engine/runtime/kernel.h"

namespace cairn {

// Box deltas are (shift of the centre / size) * centre, and log(ratio of the sizes) * size.
struct DeltaWeights {
  float centre = 1;
  float size = 1;
};

// One box, or a pack of them.
template <class T>
struct BoxOf {
  T x0, y0, x1, y1;

  CAIRN_SHARED T width() const { return x1 - x0; }
  CAIRN_SHARED T height() const { return y1 - y0; }
  CAIRN_SHARED T area() const { return width() * height(); }
};
using Box = BoxOf<float>;

CAIRN_SHARED inline bool is_empty(const Box& box) { return box.width() <= 0 || box.height() <= 0; }

CAIRN_SHARED inline void store_box(float* boxes, Index row, const Box& box) {
  boxes[4 * row] = box.x0;
  boxes[4 * row + 1] = box.y0;
  boxes[4 * row + 2] = box.x1;
  boxes[4 * row + 3] = box.y1;
}

// A checked view of [rows, 4]. A box may leave the image, but is finite, of a sane size and not reversed.
struct Boxes {
  static constexpr float kLimit = 1 << 20;
  const float* data = nullptr;
  Guard guard;

  CAIRN_SHARED Box operator[](Index row) const {
    const float* at = data + 4 * row;
    for (int i = 0; i < 4; ++i) {
      if (std::abs(at[i]) <= kLimit) continue;
      guard.raise(Check::coordinate, row, 0, at[i], static_cast<Index>(kLimit));
      return {};
    }
    const Box box{at[0], at[1], at[2], at[3]};
    const float side = smaller(box.width(), box.height());
    if (side >= 0) return box;
    guard.raise(Check::order, row, 0, side, 0);
    return {};
  }
};

template <class T>
CAIRN_SHARED T iou(const Box& a, const BoxOf<T>& b) {
  const T zero{};
  const T width = larger(smaller(zero + a.x1, b.x1) - larger(zero + a.x0, b.x0), zero);
  const T height = larger(smaller(zero + a.y1, b.y1) - larger(zero + a.y0, b.y0), zero);
  const T shared = width * height;
  // Most pairs share nothing, and a GPU is slow to divide a zero.
  return if_at_most(shared, zero, zero, if_at_most(shared, zero, zero + 1.F, shared) / (b.area() + a.area() - shared));
}

// Both boxes have an area.
CAIRN_SHARED inline void encode_deltas(const Box& from, const Box& to, DeltaWeights weights, float* deltas) {
  deltas[0] = weights.centre * ((to.x0 + 0.5F * to.width()) - (from.x0 + 0.5F * from.width())) / from.width();
  deltas[1] = weights.centre * ((to.y0 + 0.5F * to.height()) - (from.y0 + 0.5F * from.height())) / from.height();
  deltas[2] = weights.size * std::log(to.width() / from.width());
  deltas[3] = weights.size * std::log(to.height() / from.height());
}

// Moves boxes by four deltas each, and clips them to sizes[N, 2].
struct BoxDecoder {
  DeltaWeights weights;
  Finite sizes;

  // The deltas start at the element `first`.
  CAIRN_SHARED Box operator()(const Box& from, Floats deltas, Index first, Index image) const {
    Box box{};
    decode(from.x0, from.width(), deltas, first, sizes[2 * image], box.x0, box.x1);
    decode(from.y0, from.height(), deltas, first + 1, sizes[2 * image + 1], box.y0, box.y1);
    return box;
  }

  CAIRN_SHARED void decode(float start, float side, Floats deltas, Index at, float limit, float& low,
                           float& high) const {
    constexpr float kMostGrowth = 4.135166556742356F;  // log(1000 / 16)
    const float centre = sizes.guard.finite(deltas[at], at) / weights.centre * side + (start + 0.5F * side);
    const float growth = smaller(sizes.guard.finite(deltas[at + 2], at + 2) / weights.size, kMostGrowth);
    const float half = 0.5F * (std::exp(growth) * side);
    low = smaller(larger(centre - half, 0.F), limit);
    high = smaller(larger(centre + half, 0.F), limit);
  }
};

// A checked view of each image's objects.
struct TruthView {
  Boxes boxes;
  Count counts;  // whose capacity is G

  CAIRN_SHARED Index place(Index image, Index object) const { return image * counts.capacity + object; }
  CAIRN_SHARED Box box(Index image, Index object) const { return boxes[place(image, object)]; }
};

}  // namespace cairn
