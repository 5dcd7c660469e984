// The planner on a described H100. Nothing here needs a GPU.

#ifdef CAIRN_HAS_CUDA

#include <gmock/gmock.h>

#include "engine/cuda/cudnn.h"
#include "tests/support/cards.h"

namespace cairn {
namespace {

TEST(CudnnPlanning, ThePartsOfALargeBatchTileIt) {
  CudnnPlanner planner(test::kH100.json());
  Convolution whole{Convolution::Pass::data_gradient, 7, 200, 336, 256, 512, 3, 2};
  constexpr Index kInputSize = 200 * 336 * 256;
  constexpr Index kOutputSize = 100 * 168 * 512;
  const auto memory = std::make_unique_for_overwrite<float[]>(7 * kInputSize + 3);  // never touched
  whole.x = &memory[0];
  whole.y = &memory[1];
  whole.addend = &memory[2];
  whole.gate = &memory[3];
  const auto parts = planner.split(whole);
  EXPECT_GT(parts.size(), 1);
  Index done = 0;
  for (const Convolution& part : parts) {
    EXPECT_EQ(part.x, &memory[done * kInputSize]);
    EXPECT_EQ(part.y, &memory[done * kOutputSize + 1]);
    EXPECT_EQ(part.addend, &memory[done * kInputSize + 2]);
    EXPECT_EQ(part.gate, &memory[done * kInputSize + 3]);
    done += part.batch;
  }
  EXPECT_EQ(done, whole.batch);
}

TEST(CudnnPlanning, PlansAreSharedOnlyByEqualProblems) {
  CudnnPlanner planner(test::kH100.json());
  float somewhere = 0;
  Convolution c{Convolution::Pass::forward, 2, 50, 84, 64, 64, 3, 1};
  const auto plain = planner.plan(c);
  c.addend = &somewhere;  // alone, it is left to the epilogue
  EXPECT_EQ(planner.plan(c), plain);
  c.bias = &somewhere;
  EXPECT_NE(planner.plan(c), plain);
  const auto biased = planner.plan(c);
  c.relu = true;
  EXPECT_NE(planner.plan(c), biased);
  // cuDNN takes the addresses too, without a card.
  c.x = c.w = c.y = &somewhere;
  EXPECT_TRUE(planner.bind(planner.plan(c), c, {}));
}

}  // namespace
}  // namespace cairn

#endif
