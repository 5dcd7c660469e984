// cuDNN itself plans every convolution, for a described H100. Nothing here needs a GPU.

#ifdef CAIRN_HAS_CUDA

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "engine/cuda/cudnn.h"
#include "tests/support/h100.h"

namespace cairn {
namespace {

// Lists the convolutions of a detector on one batch.
class DetectorLayers {
 public:
  DetectorLayers(Index batch, Index height, Index width, bool bottleneck) {
    const Index fpn = bottleneck ? 256 : 64;
    const auto at = [&](Index scale, Index in, Index out, Index window, Index stride = 1) {
      add(batch, ceil_div(height, scale), ceil_div(width, scale), in, out, window, stride);
    };
    at(1, 3, 64, 7, 2);
    for (Index scale = 4, in = 64, inner = 64; scale <= 32; scale *= 2, inner *= 2) {
      const Index stride = scale == 4 ? 1 : 2;
      const Index out = bottleneck ? 4 * inner : inner;
      at(scale / stride, in, out, 1, stride);  // the shortcut
      at(scale / stride, bottleneck ? inner : in, inner, 3, stride);
      at(scale, inner, inner, 3);
      if (bottleneck) {
        at(scale / stride, in, inner, 1);
        at(scale / stride, in, inner, 1, stride);  // with stride_in_1x1
        at(scale, inner, out, 1);
        at(scale, out, inner, 1);
      }
      at(scale, out, fpn, 1);
      in = out;
    }
    for (Index scale = 4; scale <= 64; scale *= 2) {
      at(scale, fpn, fpn, 3);
      for (const Index outputs : {3, 12}) at(scale, fpn, outputs, 1);
    }
    add(batch * 512, 1, 1, 49 * fpn, 1024, 1);
    for (const Index outputs : {1024, 2, 4, 81, 320}) add(batch * 512, 1, 1, 1024, outputs, 1);
    add(batch * 128, 14, 14, fpn, 256, 3);
    add(batch * 128, 14, 14, 256, 4 * 256, 1);
  }

  std::vector<Convolution> layers;

 private:
  void add(Index batch, Index height, Index width, Index in, Index out, Index window, Index stride = 1) {
    layers.push_back({Convolution::Pass::forward, batch, height, width, in, out, window, stride});
  }
};

std::string layer_text(const Convolution& c) {
  return fmt::format("pass {} of {} to {}, window {}, stride {}", static_cast<int>(c.pass),
                     describe(c.dtype, {c.batch, c.height, c.width, c.in_channels}), c.out_channels, c.window,
                     c.stride);
}

void expect_sound(CudnnPlanner& planner, const Convolution& whole) {
  for (const Convolution& c : planner.split(whole)) {
    SCOPED_TRACE(layer_text(c));
    const CudnnPlan& plan = *planner.plan(c);
    EXPECT_FALSE(plan.notes[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC]);
    EXPECT_FALSE(plan.notes[CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION]);
    // In f32, tensor cores would mean TF32.
    EXPECT_EQ(plan.notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE], c.dtype == DType::bf16);
    EXPECT_LE(plan.workspace_bytes, Queue::kWorkspaceBytes);
    EXPECT_TRUE(!plan.cramped || c.pass == Convolution::Pass::weight_gradient);
    if (c.dtype == DType::f32) continue;  // where a fused engine wants too much workspace, the epilogue runs apart
    EXPECT_EQ(plan.adds_bias, c.bias != nullptr);
    EXPECT_EQ(plan.adds_addend, c.addend != nullptr);
  }
}

void expect_all_planned(DType dtype) {
  CudnnPlanner planner(test::kH100);
  float somewhere = 0;
  for (const DetectorLayers& detector : {DetectorLayers(2, 800, 1344, true), DetectorLayers(12, 1344, 832, true),
                                         DetectorLayers(1, 64, 64, true), DetectorLayers(2, 320, 384, false)}) {
    for (Convolution c : detector.layers) {
      c.dtype = dtype;
      for (const auto pass : {Convolution::Pass::weight_gradient, Convolution::Pass::data_gradient, c.pass}) {
        c.pass = pass;
        if (pass == Convolution::Pass::data_gradient && c.in_channels == 3) continue;  // images have no gradient
        expect_sound(planner, c);
      }
      c.bias = &somewhere;
      expect_sound(planner, c);
      c.addend = &somewhere;
      expect_sound(planner, c);
    }
  }
}

TEST(CudnnPlanning, EveryLayerHasADeterministicEngineInF32) { expect_all_planned(DType::f32); }
TEST(CudnnPlanning, EveryLayerHasADeterministicTensorCoreEngineInBf16) { expect_all_planned(DType::bf16); }

TEST(CudnnPlanning, ThePartsOfALargeBatchTileIt) {
  CudnnPlanner planner(test::kH100);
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
  CudnnPlanner planner(test::kH100);
  float somewhere = 0;
  Convolution c{Convolution::Pass::forward, 2, 50, 84, 64, 64, 3, 1};
  const auto plain = planner.plan(c);
  c.addend = &somewhere;  // alone, it is left to the epilogue
  EXPECT_EQ(planner.plan(c), plain);
  c.bias = &somewhere;
  EXPECT_NE(planner.plan(c), plain);
  // cuDNN takes the addresses too, without a card.
  c.x = c.w = c.y = &somewhere;
  EXPECT_TRUE(planner.bind(planner.plan(c), c, {}));
}

}  // namespace
}  // namespace cairn

#endif
