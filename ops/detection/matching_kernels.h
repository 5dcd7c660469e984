#pragma once

#include <cstdint>

#include "ops/detection/lists_kernels.h"

namespace cairn {

// Each object's best IoU, as its bits: positive floats order as integers do, and a maximum has no order of operations.
struct BestOverlaps {
  std::int32_t* bits;  // [N, G]; null where they are not wanted

  CAIRN_SHARED float operator[](Index object) const {
    float overlap = 0;
    memcpy(&overlap, bits + object, sizeof overlap);
    return overlap;
  }

  CAIRN_SHARED void raise(Index object, float overlap) const {
    std::int32_t offer = 0;
    memcpy(&offer, &overlap, sizeof offer);
#ifdef __CUDA_ARCH__
    if (bits[object] < offer) atomicMax(bits + object, offer);
#else
    std::int32_t seen = __atomic_load_n(bits + object, __ATOMIC_RELAXED);
    while (seen < offer &&
           !__atomic_compare_exchange_n(bits + object, &seen, offer, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
  }
};

// Calls visit(object, its box) for an image's objects, but for some that touch no box in `packs` of a block.
template <class Packs, class Visit>
CAIRN_SHARED void for_near_objects(const TruthView& truth, const BoxPlanes& planes, Packs packs, Index image,
                                   Index block, Visit visit) {
  Box hull{INFINITY, INFINITY, -INFINITY, -INFINITY};
  for (const Index first : packs) {
    const auto boxes = planes.load(packs, image, block, first);
    for (int lane = 0; lane < Packs::kWidth; ++lane) {
      hull = {smaller(hull.x0, boxes.x0[lane]), smaller(hull.y0, boxes.y0[lane]), larger(hull.x1, boxes.x1[lane]),
              larger(hull.y1, boxes.y1[lane])};
    }
  }
  for (Index object = 0, objects = truth.counts[image]; object < objects; ++object) {
    const float* at = truth.boxes.data + 4 * truth.place(image, object);
    const float gap = larger(larger(at[0] - hull.x1, hull.x0 - at[2]), larger(at[1] - hull.y1, hull.y0 - at[3]));
    // The first block passes over none, so that every object is checked.
    if (gap < 0 || block == 0) visit(object, truth.box(image, object));
  }
}

// Item: an object's place.
struct ClearBestOverlaps {
  BestOverlaps best;

  CAIRN_SHARED void operator()(Index object) const { best.bits[object] = 0; }
};
CAIRN_CUDA_KERNEL(ClearBestOverlaps);

// Item: a block of one image's boxes.
struct FindBestOverlaps {
  BoxPlanes planes;
  TruthView truth;
  BestOverlaps best;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Index image = item / planes.blocks;
    for_near_objects(truth, planes, packs, image, item % planes.blocks, [&](Index object, const Box& box) {
      auto most = packs.zero();
      for (const Index lane : packs)
        most = larger(most, iou(box, planes.load(packs, image, item % planes.blocks, lane)));
      float overlap = 0;
      for (int lane = 0; lane < Packs::kWidth; ++lane) overlap = larger(overlap, most[lane]);
      if (overlap > 0) best.raise(truth.place(image, object), overlap);
    });
  }
};
CAIRN_CUDA_KERNEL(FindBestOverlaps);

// Item: a block of one image's boxes.
struct LabelBoxes {
  static constexpr int kRegisters = 128;
  ListsView lists;
  BoxPlanes planes;
  TruthView truth;
  BestOverlaps best;
  float negative_below;
  float positive_from;
  std::int32_t* labels;

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Index image = item / planes.blocks;
    const Index block = item % planes.blocks;
    const Index length = lists.counts.capacity;
    for (const Index first : packs) {
      const auto boxes = planes.load(packs, image, block, first);
      auto most = packs.zero();
      for_near_objects(truth, planes, Packs{first, first + Packs::kWidth}, image, block,
                       [&](Index object, const Box& box) {
                         const auto overlap = iou(box, boxes);
                         most = larger(most, overlap);
                         const float peak = best.bits == nullptr ? 0 : best[truth.place(image, object)];
                         if (peak > 0) most = if_at_most(packs.zero() + peak, overlap, packs.zero() + 1.F, most);
                       });
      for (int lane = 0; lane < Packs::kWidth; ++lane) {
        const Index i = block * BoxPlanes::kBlock + first + lane;
        const std::int32_t label = most[lane] >= positive_from ? 1 : -static_cast<int>(most[lane] >= negative_below);
        if (i < length) labels[image * length + i] = lists.live(image, i) ? label : -1;
      }
    }
  }
};
CAIRN_CUDA_KERNEL(LabelBoxes);

// Item: an RoI.
struct MatchRois {
  Boxes boxes;
  Indices images;
  TruthView truth;
  Indices truth_labels;
  float threshold;
  DeltaWeights weights;
  std::int32_t* foreground;
  std::int32_t* labels;
  std::int32_t* objects;
  float* deltas;

  CAIRN_SHARED void operator()(Index roi) const {
    const Box box = boxes[roi];
    const Index image = images[roi];
    Index best = 0;
    float most = 0;
    for (Index object = 0, count = truth.counts[image]; object < count; ++object) {
      const float overlap = iou(truth.box(image, object), box);
      if (overlap > most) best = object;
      most = larger(most, overlap);
    }
    const bool matched = most > 0 && most >= threshold;
    const Index place = truth.place(image, best);
    foreground[roi] = matched;
    const Index label = matched && truth_labels.data != nullptr ? truth_labels[place] : 0;
    labels[roi] = static_cast<std::int32_t>(matched ? label : truth_labels.limit);
    objects[roi] = static_cast<std::int32_t>(place);
    store_box(deltas, roi, {});
    if (most > 0) encode_deltas(box, truth.boxes[place], weights, deltas + 4 * roi);
  }
};
CAIRN_CUDA_KERNEL(MatchRois);

}  // namespace cairn
