#pragma once

#include "engine/graph/graph.h"

namespace cairn {

struct SampleOptions {
  Index samples = 0;  // of each image
  double positive_fraction = 0;

  Index most_positives() const { return static_cast<Index>(static_cast<double>(samples) * positive_fraction); }
};

// Draws from each image's labels i32[N, L] (1 positive, 0 negative, -1 neither) up to most_positives() positives, then
// negatives to make up `samples`. -> counted i32[N * min(samples, L)], holding image * L + index, ordered by image.
//
// `random_key` is i32[3]: the seed, the step, and the first image's place in the global batch. Candidates are taken in
// the order of Random::word(index), whose purpose is the scope's name. Each image's positives come first.
Tensor sample_rows(const Scope& scope, const Tensor& labels, const Tensor& random_key, const SampleOptions& options);

}  // namespace cairn
