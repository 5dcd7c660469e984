#pragma once

#include <algorithm>
#include <vector>

#include "engine/runtime/binder.h"
#include "ops/detection/ranking_kernels.h"

namespace cairn {

// A part of a node: it ranks lists of keys, and keeps the `keep` smallest of each segment of each.
class Ranking {
 public:
  // `ends` are those of a list's segments.
  Ranking(NodeBuilder& node, Index lists, const std::vector<Index>& ends, Index keep)
      : select_{.keep = keep, .parts = static_cast<int>(ends.size())},
        keys_(node.scratch(DType::u64, {lists, ends.back()})),
        sorted_(node.scratch(DType::u64, {lists * select_.parts, keep})) {
    node.require(select_.parts <= SelectKeys::kMostParts, "fewer segments to rank");
    std::ranges::copy(ends, select_.cuts.begin() + 1);
  }

  // For the caller to fill.
  SortKey* keys(const Binder& b) const { return b.data<SortKey>(keys_); }

  // Returns [segments, keep].
  const SortKey* bind(Binder& b) const {
    SelectKeys select = select_;
    select.keys = keys(b);
    select.sorted = b.data<SortKey>(sorted_);
    b.launch(b.rows(sorted_), select);
    return select.sorted;
  }

 private:
  SelectKeys select_;
  Tensor keys_;
  Tensor sorted_;
};

}  // namespace cairn
