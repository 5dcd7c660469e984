// What each failure of CUDA and its libraries is taken for.

#ifdef CAIRN_HAS_CUDA

#include <unistd.h>

#include "engine/cuda/check.h"
#include "engine/cuda/diagnosis.h"
#include "engine/cuda/nccl.h"
#include "engine/runtime/binder.h"
#include "engine/runtime/stray_kernels.h"
#include "tests/support/files.h"

namespace cairn::test {
namespace {

auto is_library_error(const char* part) {
  return testing::AllOf(fails_with<DeviceError>(part), testing::Not(testing::Throws<DeviceLost>()));
}

TEST(CudaErrors, OnlyAStickyOneLosesTheDevice) {
  EXPECT_THROW(check_cuda(cudaErrorIllegalAddress, "cudaGraphLaunch"), DeviceLost);
  EXPECT_THAT([] { check_cuda(cudaErrorInvalidValue, "cudaMemcpy"); }, is_library_error("cudaMemcpy"));
  EXPECT_THAT([] { fail_in_library("cudnnBackendExecute", "BAD_PARAM"); }, is_library_error("BAD_PARAM"));
}

// Only the library is called after the stray write, so our instance of the runtime has not seen the error.
[[noreturn]] void convolve_after_stray_write(Index kernel_size) {
  const auto device = open_device({.choice = DeviceChoice::cuda});
  const Buffer x = device->allocate(1 << 20);
  const Buffer w = device->allocate(1 << 20);
  const Buffer y = device->allocate(1 << 20);
  const Command convolve = device->bind(Convolution{.batch = 1,
                                                    .height = 8,
                                                    .width = 8,
                                                    .in_channels = 64,
                                                    .out_channels = 64,
                                                    .kernel_size = kernel_size,
                                                    .x = x.get(),
                                                    .w = w.get(),
                                                    .y = y.get()});
  convolve();
  bind_kernel(*device, Binder::items(1), WriteAstray{})();
  try {
    for (int tries = 0; tries < 100; ++tries) {
      usleep(100'000);
      convolve();
    }
  } catch (const DeviceLost& error) {
    std::fputs(error.what(), stderr);
    _exit(0);
  }
  _exit(1);
}

TEST(CudaErrors, ALibraryEchoesAnEarlierStickyOne) {
  if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  for (const Index kernel_size : {1, 3}) {  // cuBLASLt, then cuDNN
    EXPECT_EXIT(convolve_after_stray_write(kernel_size), testing::ExitedWithCode(0), "after cudaErrorIllegalAddress");
  }
}

TEST(CudaErrors, LookingForAStickyOneLeavesACaptureSound) {
  if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
  const auto device = open_device({.choice = DeviceChoice::cuda});
  const Command replay =
      device->record([] { EXPECT_THAT([] { fail_in_library("a call", "x"); }, is_library_error("a call")); });
  for (int run = 0; run < 3; ++run) EXPECT_NO_THROW(replay());
}

#ifdef CAIRN_HAS_NCCL
TEST(NcclErrors, AHostThatCannotStartIsNotALostLink) {
  const auto failure = [](ncclResult_t result, NcclState state) {
    return [=] { fail_in_nccl(result, "ncclAllReduce", state); };
  };
  EXPECT_THAT(failure(ncclSystemError, {}), is_rejected("ncclAllReduce", "system error", "--shm-size"));
  EXPECT_THAT(failure(ncclInvalidUsage, {}), is_rejected("a GPU of its own"));
  EXPECT_THAT(failure(ncclSystemError, {.one_host = false}), is_rejected("--shm-size", "NCCL_SOCKET_IFNAME"));
  EXPECT_THAT(failure(ncclSystemError, {.connected = true}), is_library_error("system error"));
  EXPECT_THAT(failure(ncclSystemError, {.one_host = false, .connected = true}), testing::Throws<PeerLost>());
  EXPECT_THAT(failure(ncclRemoteError, {}), testing::Throws<PeerLost>());
}
#endif

}  // namespace
}  // namespace cairn::test

#endif
