#include "ops/detection/nms.h"

#include "ops/detection/nms_kernels.h"
#include "ops/detection/ranking.h"

namespace cairn {
namespace {

const Op kNms{"nms"};

}  // namespace

Survivors nms(const Scope& scope, const Candidates& candidates, const NmsOptions& options) {
  NodeBuilder node(scope, kNms);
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
  const Tensor overlaps = node.scratch(DType::u64, {groups, length, blocks});
  const Tensor rivals = node.scratch(DType::u64, {groups, BoxPlanes::kBlock});
  const Tensor kept = node.scratch(DType::u64, {groups, blocks});
  const Ranking ranking(node, groups * length);
  node.on_bind([=](Binder& b) {
    const ListsView lists{boxes_of(b, candidates.boxes), length, b.counts(candidates.counts, length)};
    const BoxPlanes planes{b.data(split), blocks};
    const Finite scores = b.finite(candidates.scores);
    const KeySort sort = ranking.sort(b, images, per_image, places);
    const Work each_box = Binder::items(groups * length, BoxPlanes::kBlock);
    b.launch(Binder::items(groups * blocks), SplitBoxes{lists, planes});
    b.launch(each_box, FindOverlaps{lists, planes, options.iou, b.data<BoxSet>(overlaps)});
    for (Index block = 0; block < blocks; ++block) {
      const SweepBlock sweep{lists, b.data<BoxSet>(overlaps), blocks,
                             block, b.data<BoxSet>(rivals),   b.data<BoxSet>(kept)};
      b.launch(Binder::items(groups * BoxPlanes::kBlock), FindRivals{sweep, options.drop_empty});
      b.launch(Binder::items(groups), SettleRivals{sweep});
    }
    b.launch(each_box, SurvivorKeys{scores, b.data<BoxSet>(kept), length, blocks, per_image, sort.keys});
    b.call(sort);
    b.launch(Binder::items(images * places),
             EmitSurvivors{lists.boxes, scores, sort.sorted, length, per_image, places, b.data(out.lists.boxes),
                           b.ints(out.lists.live), b.data(out.scores), b.ints(out.groups)});
  });
  return out;
}

}  // namespace cairn
