#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// Item: an element of y.
struct JoinRows {
  const float* a;
  Index a_size;
  const float* b;
  Index b_size;
  Floats y;

  CAIRN_SHARED void operator()(Index at) const {
    y.set(at, at < a_size ? a[at] : at - a_size < b_size ? b[at - a_size] : 0);
  }
};
CAIRN_CUDA_KERNEL(JoinRows);

}  // namespace cairn
