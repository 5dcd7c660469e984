#pragma once

#include <cmath>

#include "engine/runtime/kernel.h"

namespace cairn {

// Item: a label.
struct FlagLabelled {
  Indices labels;
  float* flags;

  CAIRN_SHARED void operator()(Index item) const { flags[item] = labels[item] < labels.limit - 1 ? 1 : 0; }
};
CAIRN_CUDA_KERNEL(FlagLabelled);

// Item: a label.
struct PartialSoftmaxLoss {
  const float* logits;
  Indices labels;
  Index stride;  // between two classes
  float weight;
  const float* labelled;
  float* terms;
  float* derivative;

  CAIRN_SHARED void operator()(Index item) const {
    const Index classes = labels.limit - 1;
    const Index label = labels[item];
    const Index first = item / stride * classes * stride + item % stride;
    const Index end = first + classes * stride;
    if (label == classes) {
      terms[item] = 0;
      for (Index at = first; at < end; at += stride) derivative[at] = 0;
      return;
    }
    float top = logits[first];
    for (Index at = first; at < end; at += stride) top = larger(logits[at], top);
    float sum = 0;
    for (Index at = first; at < end; at += stride) sum += derivative[at] = std::exp(logits[at] - top);
    const float scale = weight / *labelled;
    for (Index at = first; at < end; at += stride) derivative[at] *= scale / sum;
    derivative[first + label * stride] -= scale;
    terms[item] = (std::log(sum) - (logits[first + label * stride] - top)) * scale;
  }
};
CAIRN_CUDA_KERNEL(PartialSoftmaxLoss);

}  // namespace cairn
