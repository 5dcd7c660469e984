#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "data/dataset.h"
#include "data/image/image.h"
#include "data/loader/batch.h"
#include "data/loader/sampler.h"

namespace cairn {

struct LoaderOptions {
  std::uint32_t seed = 0;
  int batch = 1;             // images in a step
  int micro_batch_size = 1;  // N; it divides the batch
  bool masks = false;
  bool skip_empty = false;
  std::vector<int> keypoint_twins;  // from mirror_twins(); empty to load no keypoints
  bool densepose = false;
};

// Refuses an image whose size is no longer that of its record.
Image read_image(const ImageRecord& record, const InputOptions& input);

// Makes training batches. Images and augmentation follow from the seed, the step (from 0) and the place in the batch.
class TrainLoader {
 public:
  // The dataset must outlive the loader. Any number of threads may use it.
  TrainLoader(const Dataset& dataset, InputOptions input, const LoaderOptions& options);

  const BatchLimits& limits() const { return limits_; }
  int usable_images() const;
  int micro_batches() const { return options_.batch / options_.micro_batch_size; }

  // Batch::images, without decoding.
  std::vector<int> images(std::int64_t step, int micro_batch) const;
  // Where `read` gives nothing, the next image of that shape takes the place. Without it, any failure is thrown.
  using Read = std::function<std::optional<Image>(const ImageRecord&)>;
  Batch load(std::int64_t step, int micro_batch, const Read& read = {}) const;

 private:
  // Returns the place of the first image that `read` does not give.
  std::optional<int> fill(Batch& batch, std::int64_t step, const Read& read) const;

  const Dataset& dataset_;
  InputOptions input_;
  LoaderOptions options_;
  Sampler sampler_;
  BatchLimits limits_;
};

}  // namespace cairn
