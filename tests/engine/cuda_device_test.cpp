// The CUDA device's own services, against the host. Without a card these are skipped.

#ifdef CAIRN_HAS_CUDA

#include <algorithm>
#include <numeric>
#include <random>

#include <gmock/gmock.h>

#include "engine/cuda/check.h"
#include "engine/cuda/diagnosis.h"
#include "engine/cuda/library_kernels.h"
#include "engine/device.h"
#include "engine/error.h"

namespace cairn {
namespace {

TEST(CudaErrors, NameTheCallAndSayWhetherTheyAreSticky) {
  const auto is_reported = [](const char* pattern) {
    return testing::ThrowsMessage<DeviceError>(testing::ContainsRegex(pattern));
  };
  EXPECT_THAT([] { check_cuda(cudaErrorIllegalAddress, "cudaGraphLaunch"); },
              is_reported("cudaGraphLaunch failed with cudaErrorIllegalAddress .* is sticky"));
  EXPECT_THAT([] { check_cuda(cudaErrorMemoryAllocation, "cudaMalloc"); }, is_reported("cudaMalloc .* not sticky"));
  for (const cudaError_t error : {cudaErrorECCUncorrectable, cudaErrorLaunchTimeout, cudaErrorAssert,
                                  cudaErrorMisalignedAddress, cudaErrorLaunchFailure, cudaErrorUnknown}) {
    EXPECT_TRUE(is_sticky(error)) << error;
  }
  EXPECT_FALSE(is_sticky(cudaErrorLaunchOutOfResources));
}

class CudaCard : public testing::Test {
 protected:
  using Numbers = std::vector<std::uint64_t>;

  void SetUp() override {
    if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
    device_ = open_device({.choice = DeviceChoice::cuda});
  }

  std::uint64_t* put(const Numbers& numbers) {
    const std::size_t bytes = numbers.size() * sizeof numbers[0];
    void* address = buffers_.emplace_back(device_->allocate(bytes)).get();
    device_->upload(address, numbers.data(), bytes);
    return static_cast<std::uint64_t*>(address);
  }
  Numbers get(const std::uint64_t* address, std::size_t count) {
    Numbers numbers(count);
    device_->download(numbers.data(), address, count * sizeof numbers[0]);
    return numbers;
  }

  std::unique_ptr<Device> device_;
  std::vector<Buffer> buffers_;
};

TEST_F(CudaCard, AnUploadLargerThanTheStagingMemoryArrivesWhole) {
  Numbers numbers((std::size_t{100} << 17) + 3);
  std::iota(numbers.begin(), numbers.end(), 1);
  EXPECT_TRUE(get(put(numbers), numbers.size()) == numbers);
}

// The three runs are direct, captured and replayed.
TEST_F(CudaCard, ARecordedSortFollowsItsInput) {
  std::mt19937_64 random(1);
  for (const auto& [segments, length] : {std::pair<Index, Index>{1, 1}, {3, 7}, {1, 9000}, {2, 201600}, {600, 1000}}) {
    Numbers keys(segments * length);
    const KeySort sort{put(keys), put(keys), segments, length, length};
    const Task replay = device_->record({device_->bind(sort)});
    for (int run = 0; run < 3; ++run) {
      std::ranges::generate(keys, [&] { return random() % 2 == 0 ? KeySort::kAbsent : random(); });
      device_->upload(sort.keys, keys.data(), keys.size() * sizeof keys[0]);
      replay();
      for (auto first = keys.begin(); first != keys.end(); first += length) std::sort(first, first + length);
      EXPECT_TRUE(get(sort.sorted, keys.size()) == keys) << segments << " x " << length << ", run " << run;
    }
  }
}

TEST_F(CudaCard, LaterDownloadsKeepWhatTheQueueHeldAtTheTime) {
  std::uint64_t* number = put({0});
  for (int round = 0; round < 2; ++round) {
    std::vector<std::future<std::vector<std::byte>>> results(5);
    for (std::uint64_t i = 0; i < results.size(); ++i) {
      device_->upload(number, &i, sizeof i);
      results[i] = device_->download_later(number, 1);
    }
    for (std::size_t i = 0; i < results.size(); ++i)
      EXPECT_EQ(results[i].get(), std::vector{static_cast<std::byte>(i)});
  }
}

TEST_F(CudaCard, KernelsWriteToSharedPages) {
  alignas(4096) static std::uint64_t pages[4];
  void* mapped = device_->share(pages, sizeof pages);
  EXPECT_EQ(device_->share(pages, sizeof pages), mapped);
  launch_cuda(device_->stream(), {{.capacity = 4}}, NumberSegments{static_cast<std::uint64_t*>(mapped), 1});
  device_->synchronize();
  EXPECT_THAT(pages, testing::ElementsAre(0, 1, 2, 3));
}

TEST_F(CudaCard, ACountOnTheDeviceStopsALaunch) {
  const Numbers zeros(100000);
  const auto* count = reinterpret_cast<std::int32_t*>(put({70001}));
  std::uint64_t* numbers = put(zeros);
  const Task replay = device_->record(
      {[&] { launch_cuda(device_->stream(), {{count, std::ssize(zeros)}}, NumberSegments{numbers, 1}); }});
  Numbers expected = zeros;
  std::iota(expected.begin(), expected.begin() + 70001, 0);
  for (int run = 0; run < 3; ++run) {
    device_->upload(numbers, zeros.data(), zeros.size() * sizeof zeros[0]);
    replay();
    EXPECT_TRUE(get(numbers, zeros.size()) == expected);
  }
}

TEST_F(CudaCard, AFailedAllocationLeavesTheCardUsable) {
  EXPECT_THROW(device_->allocate(std::size_t{1} << 44), InputError);
  const KeySort sort{put({2, 1}), put({0, 0}), 1, 2, 2};
  device_->bind(sort)();
  EXPECT_EQ(get(sort.sorted, 2), Numbers({1, 2}));
}

}  // namespace
}  // namespace cairn

#endif
