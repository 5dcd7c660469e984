// A run that times only its phases still leaves each node's number.

#include <gmock/gmock.h>

#include "engine/cpu/strict.h"
#include "engine/cuda/diagnosis.h"
#include "engine/io/error.h"
#include "engine/runtime/binder.h"
#include "engine/runtime/program.h"
#include "engine/runtime/stray_kernels.h"

namespace cairn {
namespace {

enum class Start { kernel, library };

// The node that the heartbeat names, when the fourth of six writes astray after starting in this way.
int node_blamed(Device& device, Start start) {
  static const Op op{"marked"};
  alignas(4096) static Position heartbeat;
  Graph graph;
  const Tensor x = graph.input(DType::f32, {64, 64});
  for (int index = 0; index < 6; ++index) {
    NodeBuilder node(Scope(graph, "node"), op);
    node.input("x", x);
    const Tensor y = node.output(DType::f32, x.shape);
    node.on_bind([=](Binder& b) {
      if (index != 3 || start == Start::library) {
        b.call({Convolution::Pass::forward, 64, 1, 1, 64, 64, 1, 1, DType::f32, b.data(x), b.data(x), b.data(y)});
      }
      if (index == 3) b.launch(Binder::items(1), WriteAstray{});
    });
  }
  const Plan plan = plan_memory({&graph});
  Store store(device, plan.bytes, &heartbeat);
  Program program(graph, plan, store);
  try {
    program.run(Timing::phases);
    device.synchronize();
  } catch (const DeviceLost&) {
    return heartbeat.node;
  }
  return -1;
}

TEST(Marks, NameTheNodeOfACrashOnStrictCpu) {
  for (const Start start : {Start::kernel, Start::library}) EXPECT_EQ(node_blamed(*open_strict_cpu(1, 1), start), 3);
}

TEST(Marks, NameTheNodeOfACrashOnCuda) {
  if (!cuda_card_present()) GTEST_SKIP() << "there is no GPU";
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  for (const Start start : {Start::kernel, Start::library}) {
    EXPECT_EXIT(_exit(node_blamed(*open_device({DeviceChoice::cuda}), start)), testing::ExitedWithCode(3), "");
  }
}

}  // namespace
}  // namespace cairn
