#include "ops/detection/types.h"

#include <array>

#include "engine/runtime/binder.h"
#include "ops/detection/lists_kernels.h"
#include "ops/detection/pyramid_kernels.h"

namespace cairn {

void declare(NodeBuilder& node, const Pyramid& pyramid) {
  constexpr std::array<std::string_view, kMostLevels> kNames{"p2", "p3", "p4", "p5", "p6"};
  node.require(!pyramid.empty() && std::ssize(pyramid) <= kMostLevels, "one to five levels");
  for (std::size_t level = 0; level < pyramid.size(); ++level) {
    node.floats(kNames[level], pyramid[level], {pyramid[0][0], kAny, kAny, pyramid[0][-1]});
  }
}

void declare(NodeBuilder& node, const Truth& truth) {
  node.input("truth_boxes", truth.boxes, DType::f32, {kAny, kAny, 4});
  node.input("truth_labels", truth.labels, DType::i32, {truth.boxes[0], truth.boxes[1]});
  node.input("truth_counts", truth.counts, DType::i32, {truth.boxes[0]});
}

void declare(NodeBuilder& node, const BoxLists& lists, Index images) {
  node.input("boxes", lists.boxes, DType::f32, {lists.boxes[0] == 1 ? 1 : images, kAny, 4});
  node.input("live", lists.live, DType::i32, {images, lists.boxes[1]});
}

void declare(NodeBuilder& node, const Rois& rois) {
  node.input("boxes", rois.boxes, DType::f32, {kAny, 4});
  node.input("images", rois.images, DType::i32, {rois.boxes[0]});
}

Boxes boxes_of(const Binder& binder, const Tensor& boxes) { return {binder.data(boxes), binder.guard()}; }

ListsView view_of(const Binder& binder, const BoxLists& lists) {
  const Index length = lists.boxes[1];
  return {boxes_of(binder, lists.boxes),
          lists.boxes[0] == 1 ? 0 : length,
          {.capacity = length},
          binder.indices(lists.live, 2)};
}

TruthView view_of(const Binder& binder, const Truth& truth) {
  return {boxes_of(binder, truth.boxes), binder.counts(truth.counts, truth.boxes[1])};
}

}  // namespace cairn
