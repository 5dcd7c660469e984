#include <atomic>
#include <csignal>
#include <thread>
#include <vector>

#include <omp.h>

#include "engine/cpu/device.h"
#include "engine/cpu/lowering.h"
#include "engine/runtime/cpu_launch.h"
#include "tests/support/files.h"

namespace cairn {
namespace {

TEST(CpuDevice, VisitsEveryItemOnce) {
  use_threads(3);
  for (const Index items : {0, 1, 2, 47, 1000}) {
    std::vector<std::atomic<int>> visits(items);
    parallel_for(items, [&](Index begin, Index end) {
      for (Index item = begin; item < end; ++item) ++visits[item];
    });
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), items);
  }
}

TEST(CpuDevice, KeepsItsThreadsAfterAConvolution) {
  const auto device = open_cpu_device(3);
  const Buffer zeros = device->allocate(1024);
  const Buffer y = device->allocate(1024);
  device->bind(
      Convolution{Convolution::Pass::forward, 1, 1, 1, 1, 1, 1, 1, DType::f32, zeros.get(), zeros.get(), y.get()})();
  EXPECT_EQ(omp_get_max_threads(), 3);
}

std::atomic<std::uintptr_t> lowest_frame = UINTPTR_MAX;

// A handler that ran on a stack inside the heap would have written over whatever lies below it.
TEST(CpuDevice, HandlesNoSignalOffTheStack) {
  const auto device = open_cpu_device(1);
  const Buffer zeros = device->allocate(1 << 20);
  const Buffer w = device->allocate(1 << 20);
  const Command sum = device->bind(Convolution{Convolution::Pass::weight_gradient, 480, 1, 1, 64, 64, 1, 1, DType::f32,
                                               zeros.get(), w.get(), zeros.get()});
  const auto earlier = std::signal(SIGUSR1, [](int) {
    lowest_frame = std::min(lowest_frame.load(), reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
  });
  std::atomic<bool> sent = false;
  std::jthread sender([&, target = pthread_self()] {
    for (int signals = 0; signals < 300; ++signals) {
      pthread_kill(target, SIGUSR1);
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    sent = true;
  });
  while (!sent) sum();
  std::signal(SIGUSR1, earlier);
  EXPECT_LT(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - lowest_frame, 1U << 20);
}

TEST(CpuDevice, RefusesALayerTooDeepForItsWorkspace) {
  constexpr Index kDepth = 1'000'000;
  const auto device = open_cpu_device(1);
  const Buffer zeros = device->allocate(kDepth * sizeof(float));
  const Buffer y = device->allocate(sizeof(float));
  const Convolution layer{
      Convolution::Pass::forward, 1, 1, 1, kDepth, 1, 1, 1, DType::f32, zeros.get(), zeros.get(), y.get()};
  EXPECT_THAT([&] { device->bind(layer)(); }, test::is_rejected("1000000 inputs"));
}

TEST(CpuDevice, ChoosesWinogradByShapeAndInstructions) {
  const Convolution large{
      .batch = 2, .height = 50, .width = 76, .in_channels = 256, .out_channels = 256, .kernel_size = 3};
  for (const Isa isa : {Isa::avx2, Isa::avx512, Isa::avx512_bf16, Isa::amx}) {
    Convolution layer = large;
    EXPECT_TRUE(winograd_wins(layer, isa));
    layer.dtype = DType::bf16;
    EXPECT_EQ(winograd_wins(layer, isa), isa != Isa::amx);
    layer.height = layer.width = 2;
    EXPECT_FALSE(winograd_wins(layer, isa));
  }
}

}  // namespace
}  // namespace cairn
