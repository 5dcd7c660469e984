#include "ops/detection/candidates.h"

#include "ops/detection/candidates_kernels.h"
#include "ops/detection/ranking.h"

namespace cairn {
namespace {

const Op kAnchorCandidates{"anchor_candidates"};
const Op kClassCandidates{"class_candidates"};

Candidates candidate_outputs(NodeBuilder& node, Index images, Index groups, Index places) {
  return {node.output(DType::f32, {images, groups, places, 4}), node.output(DType::f32, {images, groups, places}),
          node.output(DType::i32, {images, groups})};
}

// Ranks the source's segments into evenly spaced groups.
template <class Source>
void bind_candidates(Binder& b, const Ranking& ranking, const Source& source, Index segments, const Candidates& out,
                     Index first_group = 0) {
  const Index places = out.scores[2];
  const KeySort sort = ranking.sort(b, segments, source.length, places);
  b.launch(Binder::items(segments * source.length), CandidateKeys<Source>{source, sort.keys});
  b.call(sort);
  b.launch(Binder::items(segments * places),
           EmitCandidates<Source>{source, sort.sorted, sort.keep, first_group, out.counts.size() / segments, places,
                                  b.data(out.boxes), b.data(out.scores), b.ints(out.counts)});
}

}  // namespace

Candidates anchor_candidates(const Scope& scope, const Pyramid& logits, const Pyramid& deltas, const Tensor& anchors,
                             const Tensor& sizes, Index limit) {
  NodeBuilder node(scope, kAnchorCandidates);
  declare(node, logits);
  node.require(deltas.size() == logits.size(), "deltas for each level");
  const Index images = logits[0][0];
  Index total = 0;
  for (std::size_t level = 0; level < logits.size(); ++level) {
    node.reals("deltas", deltas[level], {images, logits[level][1], logits[level][2], 4 * logits[level][3]});
    node.require(logits[level].size() <= logits[0].size(), "the first level to be the largest");
    total += logits[level].row_size();
  }
  node.input("anchors", anchors, DType::f32, {1, total, 4});
  node.input("sizes", sizes, DType::f32, {images, 2});
  Candidates out = candidate_outputs(node, images, std::ssize(logits), std::min(limit, logits[0].row_size()));
  const Ranking ranking(node, logits[0].size());
  node.on_bind([=](Binder& b) {
    Index first_anchor = 0;
    for (Index level = 0; level < std::ssize(logits); ++level) {
      const AnchorSource source{logits[level].row_size(), b.reals(logits[level]), boxes_of(b, anchors), first_anchor,
                                BoxDecoder{b.reals(deltas[level]), {}, b.finite(sizes)}};
      bind_candidates(b, ranking, source, images, out, level);
      first_anchor += source.length;
    }
  });
  return out;
}

Candidates class_candidates(const Scope& scope, const Tensor& probabilities, const Rois& rois,
                            const ClassCandidateOptions& options) {
  NodeBuilder node(scope, kClassCandidates);
  node.input("probabilities", probabilities, DType::f32, {kAny, kAny});
  const Index classes = probabilities[1] - 1;
  node.input("boxes", rois.boxes, DType::f32, {probabilities[0], rois.boxes[-1] == 4 ? 4 : 4 * classes});
  node.input("images", rois.images, DType::i32, {probabilities[0]});
  Candidates out = candidate_outputs(node, options.images, classes, options.rois_per_image);
  const Tensor starts = node.scratch(DType::i32, {options.images + 1});
  const Ranking ranking(node, out.scores.size());
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(starts),
             FindImageStarts{b.indices(rois.images, options.images), b.live_rows(rois.images), b.ints(starts)});
    const ClassSource source{options.rois_per_image, classes,        rois.boxes[1] / 4,
                             options.min_score,      b.ints(starts), b.finite(probabilities),
                             boxes_of(b, rois.boxes)};
    bind_candidates(b, ranking, source, options.images * classes, out);
  });
  return out;
}

}  // namespace cairn
