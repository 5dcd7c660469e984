#pragma once

#include "ops/detection/types.h"

namespace cairn {

// Each image's boxes in S groups, each by falling score and then by index. Places past a group's count are zero.
struct Candidates {
  Tensor boxes;   // [N, S, L, 4]
  Tensor scores;  // [N, S, L]
  Tensor counts;  // i32[N, S]
};

// One group for each level: its `limit` best anchors, moved by their deltas and clipped to sizes[N, 2].
// heads[i] is [N, H_i, W_i, C]: A logits, A * 4 deltas, and any padding. `anchors` is make_anchors' result.
// L is `limit`, or the anchors of the first level if they are fewer.
Candidates anchor_candidates(const Scope& scope, const Pyramid& heads, const Tensor& anchors, const Tensor& sizes,
                             Index limit);

struct ClassCandidateOptions {
  Index images = 1;
  Index rois_per_image = 0;  // at most; this is L
  float min_score = 0;
};

// One group for each of K classes: the RoIs that score above `min_score` for it. probabilities[R, K + 1] ends with the
// background, and the boxes of `rois` are [R, K * 4], or [R, 4] where the classes share them.
Candidates class_candidates(const Scope& scope, const Tensor& probabilities, const Rois& rois,
                            const ClassCandidateOptions& options);

}  // namespace cairn
