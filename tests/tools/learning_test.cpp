// Every other test could pass with a detector that learns nothing.

#include "tests/support/training.h"

namespace cairn::test {
namespace {

class Learning : public TrainingTest {};

// From random weights, on photographs of blood cells. AP50 comes to about a third on the images that are kept back.
TEST_F(Learning, ADetectorLearnsFromRealPhotographs) {
  CAIRN_REQUIRE_DATA();
  const Arguments job =
      Arguments{"train", fs::path(CAIRN_SOURCE_DIR) / "configs/small.yaml", "--threads", "1", "--json"} +
      settings({"device=cpu", "data.root=" + data_path("bccd").string(),
                "input={short_side: 144, test_short_side: 144}",
                "model.rpn={anchor_sizes: [8, 16, 32, 64, 128], pre_nms: 300, post_nms: 150}",
                "model.rpn={test_pre_nms: 300, test_post_nms: 150}", "model.box.samples=64", "model.fpn.channels=32",
                "solver={warmup: 30, decay_at: [170]}", "validate.every=200"});
  const auto ap50_after = [&](int iterations) -> double {
    const Arguments length = settings({fmt::format("solver.iterations={}", iterations)});
    return json::parse(
        cairn(job + length + Arguments{"--out", std::to_string(iterations)}).out)["scores"]["box"]["AP50"];
  };
  EXPECT_LT(ap50_after(1), 0.02);
  EXPECT_GT(ap50_after(200), 0.2);
}

}  // namespace
}  // namespace cairn::test
