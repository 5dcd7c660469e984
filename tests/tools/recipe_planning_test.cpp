// cuDNN itself plans every convolution of every recipe, for described cards. Nothing here needs a GPU.

#ifdef CAIRN_HAS_CUDA

#include <set>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "engine/cuda/cudnn.h"
#include "engine/runtime/weights.h"
#include "tests/support/cards.h"
#include "tests/support/sparse_cpu.h"
#include "tools/detection/programs.h"

namespace cairn {
namespace {

// Plans each distinct convolution that it is asked to bind. That includes matrix products, which come to cuDNN where
// cuBLASLt declines them.
class PlanningDevice final : public test::SparseCpu {
 public:
  explicit PlanningDevice(bool bf16) {
    for (const test::Card& card : test::kCards) {
      if (card.has_bf16() || !bf16) planners_.emplace(card.name, card.json());
    }
  }

  using SparseCpu::bind;
  Command bind(const Convolution& c) override {
    const std::string text = fmt::format(
        "pass {} of {} to {}, kernel size {}, stride {}, bias {}, addend {}, ReLU {}", static_cast<int>(c.pass),
        describe(c.dtype, {c.batch, c.height, c.width, c.in_channels}), c.out_channels, c.kernel_size, c.stride,
        c.bias != nullptr, c.bias != nullptr && c.addend != nullptr, c.relu);
    if (!seen.insert(text).second) return {};
    SCOPED_TRACE(text);
    for (auto& [name, planner] : planners_) {
      SCOPED_TRACE(name);
      for (Convolution part : planner.split(c)) {
        expect_sound(planner, part);
        if (std::exchange(part.relu, false)) expect_sound(planner, part);  // as it runs where a fused ReLU loses NaN
      }
    }
    return {};
  }

  std::set<std::string> seen;

 private:
  static void expect_sound(CudnnPlanner& planner, const Convolution& c) {
    const auto plan = planner.plan(c);
    EXPECT_FALSE(plan->notes[CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC]);
    EXPECT_FALSE(plan->notes[CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION]);
    // In f32, tensor cores would mean TF32.
    EXPECT_EQ(plan->notes[CUDNN_NUMERICAL_NOTE_TENSOR_CORE], c.dtype == DType::bf16);
    EXPECT_LE(plan->workspace_bytes, Queue::kWorkspaceBytes);
    EXPECT_TRUE(!plan->cramped || c.pass == Convolution::Pass::weight_gradient);
    EXPECT_TRUE(planner.bind(plan, c, {}));
    // In f32, a fused engine may want too much workspace.
    if (c.dtype == DType::f32 || c.bias == nullptr) return;
    EXPECT_TRUE(plan->adds_bias);
    EXPECT_EQ(plan->adds_addend, c.addend != nullptr);
    EXPECT_EQ(plan->applies_relu, c.relu);
  }

  std::map<std::string, CudnnPlanner> planners_;
};

void bind_shape(Device& device, const Blueprint& blueprint, Size shape) {
  Store store(device, blueprint.plan.bytes);
  Weights weights(store, ParameterLayout(blueprint.parameters));
  weights.allocate_gradients();
  ProgramCache(blueprint, store).at(shape_of(shape));
}

// The largest is the whole batch on one card, and the smallest is one image of the least size.
void bind_recipe(Device& device, const fs::path& file, const std::string& precision) {
  SCOPED_TRACE(file.string());
  Config config = load_config(file, {"precision=" + precision, "input.pad_to=64"});
  resolve_for_device(config, device);
  const std::string family = file.parent_path().filename();
  const bool people = file.string().contains("keypoint") || file.string().contains("densepose");
  config.model.classes = people ? 1 : family == "coco" ? 80 : family == "voc" ? 20 : 3;

  const auto padded = [](int side) { return static_cast<int>(round_up(side, 64)); };
  const auto [least, most] = std::ranges::minmax(config.input.short_side);
  const Size largest{padded(config.input.max_side), padded(most)};
  const Size smallest{padded(least), padded(least)};
  bind_shape(device, plan_training(config, {.objects = 100, .shapes = {largest}}), largest);
  config.solver.batch = config.solver.accumulate = 1;
  bind_shape(device, plan_training(config, {.shapes = {smallest}}), smallest);
  bind_shape(device, plan_inference(config), test_shapes(config.input).front());
}

void expect_recipes_planned(const std::string& precision) {
  PlanningDevice device(precision == "bf16");
  for (const auto& entry : fs::recursive_directory_iterator(CAIRN_SOURCE_DIR "/configs")) {
    if (entry.path().extension() == ".yaml") bind_recipe(device, entry.path(), precision);
  }
  EXPECT_GT(device.seen.size(), 500);
  fmt::print("{} distinct convolutions\n", device.seen.size());
}

TEST(RecipePlanning, EveryConvolutionHasADeterministicEngineInFp32) { expect_recipes_planned("fp32"); }
TEST(RecipePlanning, EveryConvolutionHasADeterministicTensorCoreEngineInBf16) { expect_recipes_planned("bf16"); }

}  // namespace
}  // namespace cairn

#endif
