#include "ops/detection/nms.h"

#include "ops/detection/nms_kernels.h"
#include "ops/detection/ranking.h"

namespace cairn {

const Op kNms{"nms"};

Survivors nms(const Scope& scope, const Candidates& candidates, const NmsOptions& options) {
  NodeBuilder node(scope, kNms, {{"iou", options.iou}, {"limit", options.limit}, {"drop_empty", options.drop_empty}});
  node.input("scores", candidates.scores, DType::f32, {kAny, kAny, kAny});
  const Index images = candidates.scores[0];
  const Index length = candidates.scores[2];
  node.input("boxes", candidates.boxes, DType::f32, {images, candidates.scores[1], length, 4});
  node.input("counts", candidates.counts, DType::i32, {images, candidates.scores[1]});

  const Index groups = candidates.counts.size();
  const Index per_image = candidates.scores.row_size();
  const Index places = std::min(options.limit, per_image);
  const Index blocks = ceil_div(length, BoxPlanes::kBlock);
  Survivors out{{node.output(DType::f32, {images, places, 4}), node.output(DType::i32, {images, places})},
                node.output(DType::f32, {images, places}),
                node.output(DType::i32, {images, places})};
  const Tensor split = node.scratch(DType::f32, {groups, blocks, 4, BoxPlanes::kBlock});
  const Tensor sets = node.scratch(DType::u64, {groups, blocks, length});
  const Tensor kept = node.scratch(DType::u64, {groups, blocks});
  const Ranking ranking(node, images, {per_image}, places);
  node.on_bind([=](Binder& b) {
    const ListsView lists{boxes_of(b, candidates.boxes), length, b.counts(candidates.counts, length)};
    const BoxPlanes planes{b.data(split), blocks};
    const Overlaps overlaps{b.data<BoxSet>(sets), blocks, length};
    const Finite scores = b.finite(candidates.scores);
    const Index parts = b.is_like_gpu() ? blocks : 1;
    b.launch(Binder::items(groups * blocks), SplitBoxes{lists, planes});
    b.launch(Binder::items(groups * parts * length, BoxPlanes::kBlock),
             FindOverlaps{lists, planes, options.iou, parts, overlaps});
    b.launch(Binder::items(groups),
             SweepBoxes{lists, overlaps, options.drop_empty, scores, per_image, b.data<BoxSet>(kept), ranking.keys(b)});
    const SortKey* sorted = ranking.bind(b);
    b.launch(Binder::items(images * places),
             EmitSurvivors{lists.boxes, scores, sorted, length, per_image, places, b.data(out.lists.boxes),
                           b.ints(out.lists.live), b.data(out.scores), b.ints(out.groups)});
  });
  return out;
}

}  // namespace cairn
