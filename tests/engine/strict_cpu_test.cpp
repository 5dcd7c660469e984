// Each of these mistakes passes on the plain CPU, and would not on a GPU.

#include <algorithm>
#include <cmath>
#include <csignal>

#include <gmock/gmock.h>

#include "engine/cpu/strict.h"
#include "engine/io/error.h"
#include "engine/runtime/binder.h"
#include "engine/runtime/program.h"
#include "engine/runtime/stray_kernels.h"

namespace cairn {
namespace {

struct LogVisit {
  std::vector<std::array<Index, 3>>* visits;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    visits->push_back({item, packs.first, packs.last});
  }
};

auto visits_in_order(std::uint32_t order) {
  std::vector<std::array<Index, 3>> visits;
  const auto device = open_strict_cpu(order, 1);
  launch_cpu(device->stream(), device->target(), Binder::items(20, 48), LogVisit{&visits});
  return visits;
}

TEST(StrictCpu, RunsEachPackOnceInAnOrderOfItsOwn) {
  std::vector<std::array<Index, 3>> expected(120);
  for (Index i = 0; i < 120; ++i) expected[i] = {i / 6, i % 6 * 8, i % 6 * 8 + 8};
  EXPECT_THAT(visits_in_order(1), testing::UnorderedElementsAreArray(expected));
  EXPECT_NE(visits_in_order(1), expected);
  EXPECT_NE(visits_in_order(1), visits_in_order(2));
}

TEST(StrictCpu, WhatANodeLeavesUnwrittenIsNaN) {
  static const Op lazy_op{"lazy"};
  Graph graph;
  NodeBuilder node(Scope(graph, "lazy"), lazy_op);
  const Tensor result = node.output(DType::f32, {5});
  node.on_bind([](Binder&) {});
  graph.keep(result);
  const Plan plan = plan_memory({&graph});
  const auto device = open_strict_cpu(1, 1);
  Store store(*device, plan.bytes);
  Program program(graph, plan, store);
  program.run();
  EXPECT_THAT(program.read(result), testing::AllOf(testing::SizeIs(5), testing::Each(testing::IsNan())));
}

TEST(StrictCpu, TheHostMayTouchItsMemoryOnlyThroughCopies) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const auto device = open_strict_cpu(1, 1);
  const Buffer buffer = device->allocate(4);
  int value = 7;
  device->upload(buffer.get(), &value, sizeof value);
  EXPECT_EQ(device->download_later(buffer.get(), 1).get(), std::vector{std::byte{7}});
  EXPECT_DEATH(value = *reinterpret_cast<volatile int*>(buffer.get()), "");
  EXPECT_THROW(device->record([&] { device->download(&value, buffer.get(), sizeof value); })(), std::logic_error);
}

TEST(StrictCpu, AStrayAccessIsAStickyErrorAtTheNextWait) {
  const auto device = open_strict_cpu(1, 1);
  const Buffer buffer = device->allocate(1);
  auto before = device->download_later(buffer.get(), 1);
  auto forgotten = device->download_later(buffer.get(), 1);
  bind_kernel(*device, Binder::items(1), WriteAstray{})();

  std::vector<std::array<Index, 3>> visits;
  const Command visit = [&] { launch_cpu(device->stream(), device->target(), Binder::items(1, 8), LogVisit{&visits}); };
  visit();
  EXPECT_THAT(visits, testing::IsEmpty());
  auto after = device->download_later(buffer.get(), 1);
  EXPECT_EQ(before.get(), std::vector{std::byte{0}});
  EXPECT_THROW(after.get(), DeviceLost);

  char byte = 0;
  for (const Command& call :
       std::vector<Command>{visit, device->record([] {}), [&] { forgotten.get(); }, [&] { device->synchronize(); },
                            [&] { device->allocate(1); }, [&] { device->upload(buffer.get(), &byte, 1); },
                            [&] { device->download(&byte, buffer.get(), 1); }}) {
    EXPECT_THROW(call(), DeviceLost);
  }
}

TEST(StrictCpu, AMisalignedPackIsAStickyError) {
  for (const bool is_bf16 : {false, true}) {
    const auto device = open_strict_cpu(1, 1);
    const Buffer buffer = device->allocate(64);
    const auto copy_from = [&](Index element) {
      const Floats start{buffer.get(), is_bf16};
      bind_kernel(*device, Binder::items(1, 8), ApplyEpilogue{start + element, {}, {}, start, 8})();
      device->synchronize();
    };
    EXPECT_NO_THROW(copy_from(8));
    EXPECT_THROW(copy_from(2), DeviceLost);
  }
}

TEST(StrictCpu, TheHostStillCrashesOnceAKernelHasRun) {
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  visits_in_order(1);
  EXPECT_DEATH(WriteAstray{}(0), "");
  EXPECT_DEATH(std::raise(SIGSEGV), "");
}

}  // namespace
}  // namespace cairn
