#pragma once

// N is the images of a batch, G the capacity for objects in one image, and R the capacity for RoIs in the batch.
// A box is x0, y0, x1, y1 in the resized image's pixels: see docs/conventions.md.

#include <vector>

#include "engine/graph/graph.h"
#include "ops/detection/box.h"

namespace cairn {

struct ListsView;  // no kernel header is included here, or a change to it would rebuild every model

// Level i is [N, H_i, W_i, C], at a stride of 4 << i.
using Pyramid = std::vector<Tensor>;

struct Truth {
  Tensor boxes;   // [N, G, 4]
  Tensor labels;  // i32[N, G]; unset where all objects are of class 0
  Tensor counts;  // i32[N]
};

// One list of boxes for each image, or one that all share.
struct BoxLists {
  Tensor boxes;  // [N or 1, L, 4]
  Tensor live;   // i32[N, L], 0 or 1; unset where all are live
};

// Boxes of the whole batch, compacted and ordered by image. Both tensors are counted.
struct Rois {
  Tensor boxes;   // [R, 4]
  Tensor images;  // i32[R]
};

// For ops: each declares a node's inputs, and checks their shapes.
void declare(NodeBuilder& node, const Pyramid& pyramid);
void declare(NodeBuilder& node, const Truth& truth);
void declare(NodeBuilder& node, const BoxLists& lists, Index images);
void declare(NodeBuilder& node, const Rois& rois);

Boxes boxes_of(const Binder& binder, const Tensor& boxes);
ListsView view_of(const Binder& binder, const BoxLists& lists);
TruthView view_of(const Binder& binder, const Truth& truth);

}  // namespace cairn
