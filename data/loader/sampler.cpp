#include "data/loader/sampler.h"

#include <algorithm>
#include <bit>

#include "engine/graph/random.h"

namespace cairn {
namespace {

// Item `index` of a shuffle of [0, count), without the rest of it: a Feistel network permutes the numbers below a
// power of four, and is applied until the result is in range.
std::uint32_t shuffled(std::uint32_t index, std::uint32_t count, const Random& random) {
  constexpr std::uint64_t kRounds = 8;
  const int half_bits = std::max(2, (std::bit_width(count - 1) + 1) / 2);
  const std::uint32_t half = (1U << half_bits) - 1;
  do {
    for (std::uint64_t round = 0; round < kRounds; ++round) {
      const std::uint32_t low = index & half;
      index = low << half_bits | ((index >> half_bits ^ random.word(low * kRounds + round)) & half);
    }
  } while (index >= count);
  return index;
}

}  // namespace

Sampler::Sampler(const Dataset& dataset, const std::vector<int>& images, std::uint32_t seed, int batch)
    : groups_(2), seed_(seed), batch_(batch) {
  for (const int image : images) groups_[dataset.images[image].size.is_wide() ? 0 : 1].push_back(image);
  if (std::ssize(groups_[0]) < batch || std::ssize(groups_[1]) < batch) groups_ = {images, {}};
}

int Sampler::image(std::int64_t step, int place) const {
  const auto turns_of_first = [&](std::int64_t steps) {
    return steps * std::ssize(groups_[0]) / (std::ssize(groups_[0]) + std::ssize(groups_[1]));
  };
  const std::uint32_t group = turns_of_first(step + 1) > turns_of_first(step) ? 0 : 1;
  const std::int64_t turn = group == 0 ? turns_of_first(step) : step - turns_of_first(step);
  const std::int64_t drawn = turn * batch_ + place;
  const std::int64_t count = std::ssize(groups_[group]);
  const Random random{seed_, random_purpose("shuffle"), static_cast<std::uint32_t>(drawn / count), group};
  return groups_[group][shuffled(drawn % count, count, random)];
}

int Sampler::after(int image) const {
  const std::vector<int>& group = groups_[std::ranges::binary_search(groups_[0], image) ? 0 : 1];
  const auto next = std::ranges::upper_bound(group, image);
  return next == group.end() ? group.front() : *next;
}

}  // namespace cairn
