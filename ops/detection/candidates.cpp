#include "ops/detection/candidates.h"

#include "ops/detection/candidates_kernels.h"
#include "ops/detection/pyramid.h"
#include "ops/detection/ranking.h"

namespace cairn {
namespace {

const Op kAnchorCandidates{"anchor_candidates"};
const Op kClassCandidates{"class_candidates"};

Candidates candidate_outputs(NodeBuilder& node, Index images, Index groups, Index places) {
  return {node.output(DType::f32, {images, groups, places, 4}), node.output(DType::f32, {images, groups, places}),
          node.output(DType::i32, {images, groups})};
}

// Ranks the source's segments, whose keys it writes in this many work items.
template <class Source>
void bind_candidates(Binder& b, const Ranking& ranking, const Source& source, Index items, const Candidates& out) {
  b.launch(Binder::items(items), source);
  const SortKey* sorted = ranking.bind(b);
  b.launch(Binder::items(out.scores.size()), EmitCandidates<Source>{source, sorted, out.scores[2], b.data(out.boxes),
                                                                    b.data(out.scores), b.ints(out.counts)});
}

}  // namespace

Candidates anchor_candidates(const Scope& scope, const Pyramid& heads, const Tensor& anchors, const Tensor& sizes,
                             Index limit) {
  NodeBuilder node(scope, kAnchorCandidates, {{"limit", limit}});
  node.stop_gradient();  // the heads take proposals as given
  declare(node, heads);
  const Levels levels = levels_of(heads);
  const Index images = heads[0][0];
  const Index pixels = levels.pixels(levels.count);
  const Index ratios = anchors[1] / pixels;
  node.require(heads[0][3] >= 5 * ratios, "a logit and four deltas for each anchor");
  node.input("anchors", anchors, DType::f32, {1, pixels * ratios, 4});
  node.input("sizes", sizes, DType::f32, {images, 2});
  std::vector<Index> ends;
  for (int level = 0; level < levels.count; ++level) {
    node.require(levels[level].pixels() <= levels[0].pixels(), "the first level to be the largest");
    ends.push_back(levels.pixels(level + 1) * ratios);
  }
  Candidates out = candidate_outputs(node, images, levels.count, std::min(limit, ends[0]));
  const Ranking ranking(node, images, ends, out.scores[2]);
  node.on_bind([=](Binder& b) {
    const AnchorSource source{levels_of(b, heads),   pixels,         ratios, boxes_of(b, anchors),
                              {{}, b.finite(sizes)}, ranking.keys(b)};
    bind_candidates(b, ranking, source, images * pixels, out);
  });
  return out;
}

Candidates class_candidates(const Scope& scope, const Tensor& probabilities, const Rois& rois,
                            const ClassCandidateOptions& options) {
  NodeBuilder node(scope, kClassCandidates,
                   {{"rois_per_image", options.rois_per_image}, {"min_score", options.min_score}});
  node.input("probabilities", probabilities, DType::f32, {kAny, kAny});
  const Index classes = probabilities[1] - 1;
  node.input("boxes", rois.boxes, DType::f32, {probabilities[0], rois.boxes[-1] == 4 ? 4 : 4 * classes});
  node.input("images", rois.images, DType::i32, {probabilities[0]});
  Candidates out = candidate_outputs(node, options.images, classes, options.rois_per_image);
  const Tensor starts = node.scratch(DType::i32, {options.images + 1});
  const Ranking ranking(node, out.counts.size(), {options.rois_per_image}, options.rois_per_image);
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(starts),
             FindImageStarts{b.indices(rois.images, options.images), b.live_rows(rois.images), b.ints(starts)});
    const ClassSource source{options.rois_per_image,  classes,        rois.boxes[1] / 4,
                             options.min_score,       b.ints(starts), b.finite(probabilities),
                             boxes_of(b, rois.boxes), ranking.keys(b)};
    bind_candidates(b, ranking, source, out.scores.size(), out);
  });
  return out;
}

}  // namespace cairn
