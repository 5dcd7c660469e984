// The op cases rank short lists. These are long enough for every pass of the select, and for several rounds.

#include "ops/detection/ranking.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"

namespace cairn {
namespace {

using Keys = std::vector<SortKey>;

Keys select_on(Device& device, const Keys& keys, Index first_length, Index keep) {
  Keys sorted(2 * keep);
  const Buffer from = device.allocate(keys.size() * sizeof(SortKey));
  const Buffer to = device.allocate(sorted.size() * sizeof(SortKey));
  device.upload(from.get(), keys.data(), keys.size() * sizeof(SortKey));
  const SelectKeys select{reinterpret_cast<SortKey*>(from.get()),
                          reinterpret_cast<SortKey*>(to.get()),
                          keep,
                          2,
                          {0, first_length, std::ssize(keys)}};
  bind_kernel(device, Binder::items(2), select)();
  device.download(sorted.data(), to.get(), sorted.size() * sizeof(SortKey));
  return sorted;
}

void expect_smallest_keys(Device& device) {
  std::mt19937_64 random(3);
  for (const auto& [length, keep] :
       {std::pair<Index, Index>{1, 1}, {100, 100}, {5000, 300}, {60000, 2000}, {20000, 4096}, {12000, 11000}}) {
    for (const std::uint64_t percent_present : {0, 2, 70, 100}) {
      // With few priorities, most keys differ only in their index.
      for (const std::uint64_t priorities : {1UL, 5UL, 1UL << 32}) {
        Keys keys(length + length / 3);
        for (Index i = 0; i < std::ssize(keys); ++i) {
          const auto priority = static_cast<std::uint32_t>(~(random() % priorities));
          keys[i] = random() % 100 < percent_present ? make_key(priority, i) : kNoKey;
        }
        std::ranges::shuffle(keys, random);
        Keys expected;
        for (Keys segment : {Keys(keys.begin(), keys.begin() + length), Keys(keys.begin() + length, keys.end())}) {
          std::ranges::sort(segment);
          segment.resize(keep, kNoKey);
          expected.append_range(segment);
        }
        EXPECT_TRUE(select_on(device, keys, length, keep) == expected)
            << keep << " of " << length << ", " << percent_present << "% present, " << priorities << " priorities";
      }
    }
  }
}

TEST(Ranking, KeepsTheSmallestKeysOnCpu) { expect_smallest_keys(*open_device({DeviceChoice::cpu, 2})); }
TEST(Ranking, KeepsTheSmallestKeysOnStrictCpu) { expect_smallest_keys(*open_strict_cpu(1, 1)); }

TEST(Ranking, KeepsTheSmallestKeysOnCuda) {
  if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
  expect_smallest_keys(*open_device({DeviceChoice::cuda}));
}

}  // namespace
}  // namespace cairn
