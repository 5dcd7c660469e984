// The CUDA device's own services, against the host. Without a card these are skipped.

#ifdef CAIRN_HAS_CUDA

#include <algorithm>
#include <numeric>

#include <gmock/gmock.h>

#include "engine/cuda/check.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/error.h"
#include "engine/runtime/binder.h"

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
  Numbers numbers((std::size_t{300} << 17) + 3);
  std::ranges::iota(numbers, 1);
  EXPECT_TRUE(get(put(numbers), numbers.size()) == numbers);
}

// Large enough to be bound for several counts.
TEST_F(CudaCard, ARecordedConvolutionFollowsItsCount) {
  constexpr Index kRows = 250;
  constexpr Index kChannels = 256;
  constexpr Index kRowSize = 14 * 14 * kChannels;
  const auto floats = [&](const std::vector<float>& values) {
    void* address = buffers_.emplace_back(device_->allocate(values.size() * sizeof(float))).get();
    device_->upload(address, values.data(), values.size() * sizeof(float));
    return address;
  };
  std::vector<float> x(kRows * kRowSize);
  for (Index at = 0; at < std::ssize(x); ++at) x[at] = static_cast<float>(1 + at / kRowSize % 7);
  std::vector<float> w(kChannels * 9 * kChannels);
  auto* count = reinterpret_cast<std::int32_t*>(put({0}));
  const Convolution sum{.pass = Convolution::Pass::weight_gradient,
                        .batch = kRows,
                        .height = 14,
                        .width = 14,
                        .in_channels = kChannels,
                        .out_channels = kChannels,
                        .kernel_size = 3,
                        .x = floats(x),
                        .w = floats(w),
                        .y = floats(x),
                        .count = count};
  const Command direct = device_->bind(sum);
  const Command replay = device_->record(direct);
  // The counts fall, as a call may clear the dead rows.
  for (const std::int32_t live : {250, 249, 181, 144, 37, 1, 0}) {
    device_->upload(count, &live, sizeof live);
    float expected = 0;
    for (Index row = 0; row < live; ++row) expected += 14 * 14 * x[row * kRowSize] * x[row * kRowSize];
    std::vector<std::vector<float>> results;
    for (const Command& command : {replay, direct}) {
      command();
      device_->download(w.data(), sum.w, w.size() * sizeof(float));
      EXPECT_NEAR(w[4 * kChannels], expected, 1e-4 * expected) << live;  // at the kernel's centre
      results.push_back(w);
    }
    EXPECT_TRUE(results[0] == results[1]) << live;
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

TEST_F(CudaCard, MarksReachSharedPages) {
  alignas(4096) static std::int32_t pages[2];
  auto* mapped = static_cast<std::int32_t*>(device_->share(pages, sizeof pages));
  EXPECT_EQ(device_->share(pages, sizeof pages), mapped);
  const Work marked{.rows = {.capacity = 1}, .channels = 8, .mark = {mapped, 7}};
  const Floats values{reinterpret_cast<std::byte*>(put(Numbers(4)))};
  const Command kernel = bind_kernel(*device_, marked, ApplyEpilogue{values, {}, {}, values, 8});
  device_->record(in_order({kernel, device_->bind(Mark{mapped + 1, 9})}))();
  device_->synchronize();
  EXPECT_THAT(pages, testing::ElementsAre(7, 9));
}

TEST_F(CudaCard, AFailedAllocationLeavesTheCardUsable) {
  EXPECT_THROW(device_->allocate(std::size_t{1} << 44), InputError);
  EXPECT_EQ(get(put({2, 1}), 2), Numbers({2, 1}));
}

}  // namespace
}  // namespace cairn

#endif
