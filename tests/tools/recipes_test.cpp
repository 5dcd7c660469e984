#include "engine/io/safetensors.h"
#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

class Recipes : public TrainingTest {
 protected:
  static Arguments augmented() {
    return settings(
        {"input.vertical_flip=0.5", "input.turn=0.5", "input.colour_jitter=0.3", "input.scale_jitter=[0.5, 2]"});
  }
  bool same_bytes(const fs::path& a, const fs::path& b) const {
    return read_file(folder_ / a) == read_file(folder_ / b);
  }
};

TEST_F(Recipes, EpochsSetTheLengthAndTheBestValidationIsKept) {
  write_data("val.json", {{}, {}});
  train("run", settings({"data.val={annotations: val.json, images: .}", "solver.epochs=1.1", "validate.every=2",
                         "validate.metric=box.AR100", "checkpoint.every=2", "model.detections.limit=20"}));
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 5U);  // 8.8 images, two at a time
  const std::vector<json> log = lines("run/validation.jsonl");
  std::vector<int> iterations;
  for (const json& line : log) {
    iterations.push_back(line["iteration"]);
    EXPECT_GT(line["loss"], 0);
    EXPECT_TRUE(line["mask"]["per_class"]["b"].is_number());
  }
  ASSERT_THAT(iterations, testing::ElementsAre(2, 4, 5));
  const auto box_scores = [&](const std::string& model) {
    return json::parse(cairn({"eval", model, "--json", "--threads", "1"}).out)["box"];
  };
  EXPECT_EQ(box_scores("run/model.safetensors"), log.back()["box"]);

  const auto best =
      std::ranges::max_element(log, {}, [](const json& line) { return line["box"]["AR100"].get<double>(); });
  EXPECT_EQ(box_scores("run"), best->at("box"));
  const auto weights = [](const fs::path& file) {
    return TensorFile(file).floats("roi_heads.mask_head.predictor.weight");
  };
  EXPECT_EQ(weights(folder_ / "run/best.safetensors"), weights(checkpoints("run").at(best - log.begin())));
}

TEST_F(Recipes, PatienceEndsARunThatStandsStillAndValidationIsNotAugmented) {
  write_data("val.json", {{}, {{64, 96}}});
  const Arguments still = settings({"data.val={annotations: val.json, images: .}", "solver.lr=0", "validate.every=1"});
  const Outcome outcome = train("run", still + augmented() + settings({"validate.patience=2"}));
  EXPECT_THAT(outcome.err, HasSubstr("Stopped early"));
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 3U);
  cairn({"resume", "run"});
  EXPECT_EQ(lines("run/metrics.jsonl").size(), 3U);

  train("plain", still + settings({"solver.iterations=1"}));
  EXPECT_EQ(lines("plain/validation.jsonl").at(0), lines("run/validation.jsonl").at(0));
  EXPECT_NE(lines("plain/metrics.jsonl").at(0)["loss"], lines("run/metrics.jsonl").at(0)["loss"]);
}

TEST_F(Recipes, ResumeIsExactWithEverythingOnAndKeepsItsOptimiser) {
  const Arguments all = augmented() + settings({"solver.optimizer=adamw", "solver.lr=0.0002", "solver.clip_norm=0.5",
                                                "solver.schedule=cosine", "solver.accumulate=2", "checkpoint.every=3"});
  train("whole", all);
  fs::copy(folder_ / "whole", folder_ / "run", fs::copy_options::recursive);
  fs::remove(checkpoints("run").back());
  fs::remove(folder_ / "run/model.safetensors");
  EXPECT_THAT(cairn({"resume", "run", "--set", "solver.optimizer=sgd"}, 2).err, HasSubstr("optimizer: adamw -> sgd"));
  EXPECT_THAT(cairn({"resume", "run", "--loader-threads", "2"}).err, HasSubstr("after iteration 3"));
  expect_same_result("run", "whole");
  EXPECT_TRUE(same_bytes(checkpoints("run").back(), checkpoints("whole").back()));

  const std::vector<json> log = lines("run/metrics.jsonl");
  EXPECT_GT(log.at(3)["grad_norm"], 0.5);
  EXPECT_NEAR(log.at(3)["lr"], 0.0001, 1e-12);
  EXPECT_NEAR(log.at(4)["lr"], 0.00005, 1e-12);
}

TEST_F(Recipes, RanksClipAsOneRankThatAccumulatesDoes) {
  const Arguments clipped = settings({"solver.optimizer=adamw", "solver.clip_norm=0.5", "solver.iterations=2"});
  train("ranks", clipped + Arguments{"--ranks", "2"});
  train("parts", clipped + settings({"solver.accumulate=2"}));
  const std::string name = "optimizer/momentum/roi_heads.mask_head.predictor.weight";
  EXPECT_THAT(TensorFile(checkpoints("ranks").back()).floats(name),
              testing::Pointwise(testing::FloatEq(), TensorFile(checkpoints("parts").back()).floats(name)));
}

TEST_F(Recipes, ACropThatLeavesNoObjectIsAnOrdinaryStep) {
  write_data("data.json", {{{80, 64}, 1, 4}, {{80, 64}, 1, 4}});
  train("run", settings({"input.scale_jitter=[8, 8]", "solver.iterations=3"}));
  EXPECT_THAT(lines("run/metrics.jsonl"),
              testing::Contains(testing::Truly([](const json& line) { return line["foreground_rois"] == 0; })));
}

}  // namespace
}  // namespace cairn::test
