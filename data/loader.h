#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "data/batch.h"
#include "data/dataset.h"
#include "data/prefetcher.h"
#include "data/sampler.h"

namespace cairn {

struct LoaderOptions {
  std::uint32_t seed = 0;
  int batch = 1;      // images in a step
  int part_size = 1;  // N; it divides the batch
  bool masks = false;
  bool skip_empty = false;
  int threads = 1;
};

// Makes training batches. Images and augmentation follow from the seed, the step (from 0) and the place in the batch.
class TrainLoader {
 public:
  // The dataset must outlive the loader. Nothing is decoded, and no thread starts, before the first next().
  TrainLoader(const Dataset& dataset, InputOptions input, const LoaderOptions& options, std::int64_t first_step = 0);

  const BatchLimits& limits() const { return limits_; }
  int usable_images() const;
  int parts() const { return options_.batch / options_.part_size; }

  // Batch::images, without decoding.
  std::vector<int> images(std::int64_t step, int part) const;
  Batch load(std::int64_t step, int part) const;

  // Every part of every step from the first, in order, loaded ahead on threads.
  Batch next();

 private:
  const Dataset& dataset_;
  InputOptions input_;
  LoaderOptions options_;
  std::int64_t first_step_;
  Sampler sampler_;
  BatchLimits limits_;
  std::optional<Prefetcher<Batch>> prefetcher_;  // last, as its threads use the rest
};

}  // namespace cairn
