#pragma once

#include "engine/binder.h"
#include "ops/detection/keys.h"

namespace cairn {

static_assert(kNoKey == KeySort::kAbsent);

// A part of a node: room to sort this many keys.
class Ranking {
 public:
  Ranking(NodeBuilder& node, Index keys)
      : keys_(node.scratch(DType::u64, {keys})), sorted_(node.scratch(DType::u64, {keys})) {}

  // For the caller to fill, and then to pass to Binder::call.
  KeySort sort(const Binder& b, Index segments, Index length, Index keep) const {
    return {b.data<SortKey>(keys_), b.data<SortKey>(sorted_), segments, length, std::min(keep, length)};
  }

 private:
  Tensor keys_;
  Tensor sorted_;
};

}  // namespace cairn
