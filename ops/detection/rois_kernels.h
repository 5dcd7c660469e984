#pragma once

#include <cstdint>

#include "ops/detection/lists_kernels.h"

namespace cairn {

// Item: a place in the joined lists.
struct AppendTruth {
  ListsView lists;
  TruthView truth;
  float* boxes;
  std::int32_t* live;

  CAIRN_SHARED void operator()(Index item) const {
    const Index length = lists.counts.capacity;
    const Index image = item / (length + truth.counts.capacity);
    const Index i = item % (length + truth.counts.capacity);
    const bool is_object = i >= length && i - length < truth.counts[image];
    live[item] = is_object || lists.live(image, i);
    store_box(boxes, item, is_object ? truth.box(image, i - length) : lists.box(image, i));
  }
};
CAIRN_CUDA_KERNEL(AppendTruth);

// Item: an RoI.
struct TakeRois {
  ListsView lists;
  Indices rows;
  float* boxes;
  std::int32_t* images;

  CAIRN_SHARED void operator()(Index roi) const {
    const Index row = rows[roi];
    images[roi] = static_cast<std::int32_t>(row / lists.counts.capacity);
    store_box(boxes, roi, lists.box(row / lists.counts.capacity, row % lists.counts.capacity));
  }
};
CAIRN_CUDA_KERNEL(TakeRois);

// Item: one class of an RoI.
struct RefineBoxes {
  Boxes boxes;
  Indices images;
  Floats deltas;
  BoxDecoder decode;
  Index classes;
  float* refined;
  std::int32_t* nonempty;

  CAIRN_SHARED void operator()(Index item) const {
    const Index roi = item / classes;
    const Box box = decode(boxes[roi], deltas, 4 * item, images[roi]);
    store_box(refined, item, box);
    if (item % classes == 0) nonempty[roi] = !is_empty(box);
  }
};
CAIRN_CUDA_KERNEL(RefineBoxes);

}  // namespace cairn
