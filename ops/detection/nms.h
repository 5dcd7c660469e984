#pragma once

#include "ops/detection/candidates.h"

namespace cairn {

struct NmsOptions {
  float iou = 0.5F;  // a box goes when a better one that stays overlaps it by more than this
  Index limit = 0;
  bool drop_empty = false;
};

// Each image's best, by falling score, then by group and place. L is the limit, or all the candidates if they are
// fewer. Places that are not live are zero.
struct Survivors {
  BoxLists lists;
  Tensor scores;  // [N, L]
  Tensor groups;  // i32[N, L]
};

// Greedy non-maximum suppression within each group.
Survivors nms(const Scope& scope, const Candidates& candidates, const NmsOptions& options);

}  // namespace cairn
