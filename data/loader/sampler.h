#pragma once

#include <cstdint>
#include <vector>

#include "data/dataset.h"

namespace cairn {

// Says which image takes each place of each step's batch, as a pure function of the seed.
// Wide and tall images form two groups, which take turns in proportion to their sizes. Each group is an endless series
// of shuffles, so all images are seen equally often.
class Sampler {
 public:
  // `images` are the indices to draw from, in rising order. There is at least one.
  Sampler(const Dataset& dataset, const std::vector<int>& images, std::uint32_t seed, int batch);

  int image(std::int64_t step, int place) const;
  // The next image of its group, round to the first.
  int after(int image) const;

  // A batch comes from one group. The second is empty where a group could not fill a batch.
  const std::vector<std::vector<int>>& groups() const { return groups_; }

 private:
  std::vector<std::vector<int>> groups_;
  std::uint32_t seed_;
  int batch_;
};

}  // namespace cairn
