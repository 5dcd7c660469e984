#include "tests/support/training.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

// Both heads. Only the first image of every three has keypoints, and only the first of every four has points.
class Poses : public TrainingTest {
 protected:
  Poses() {
    coco_ = json::parse(read_file(folder_ / "data.json"));
    for (json& item : coco_["annotations"]) {
      const int x = item["bbox"][0];
      const int y = item["bbox"][1];
      const int image = item["image_id"];
      if (image % 3 == 0) item["keypoints"] = {x + 12, y + 2, 2, x + 20, y + 20, 1, 0, 0, 0};
      if (image % 4 != 0) continue;
      item.update(json::parse(R"({"dp_x": [30, 200], "dp_y": [60, 128], "dp_I": [1.0, 24.0], "dp_U": [0.2, 0.9],
          "dp_V": [0.5, 0.1], "dp_masks": [[], {"size": [256, 256], "counts": [1000, 60000, 4536]}]})"));
    }
    folder_.write("unnamed.json", coco_.dump());
    coco_["categories"][0]["keypoints"] = {"top", "left", "right"};
    folder_.write("data.json", coco_.dump());
  }

  static Arguments keypoints() { return settings({"model.keypoints={convs: 1, channels: 8}"}); }
  static Arguments densepose() { return settings({"model.densepose={convs: 1, channels: 8}", "input.flip=0"}); }

  json coco_;
};

TEST_F(Poses, TwoRanksResumeExactlyThroughImagesWithoutAnnotations) {
  const Arguments job = keypoints() + densepose() + with_validation() + settings({"validate.every=6"});
  train("clean", job + Arguments{"--ranks", "2"});
  train("run", job + Arguments{"--ranks", "2"} + settings({"solver.iterations=3"}));
  cairn(Arguments{"resume", "run"} + settings({"solver.iterations=6"}));
  expect_same_result("run", "clean");

  for (const char* name : {"loss_keypoint", "loss_densepose_I", "loss_densepose_S", "loss_densepose_U"}) {
    const auto empty = std::ranges::count_if(lines("run/metrics.jsonl"),
                                             [&](const json& line) { return line["losses"].at(name) == 0; });
    EXPECT_GT(empty, 0) << name;
    EXPECT_LT(empty, 6) << name;
  }

  const json scores = json::parse(read_file(folder_ / "clean/eval.json"));
  EXPECT_TRUE(scores.contains("keypoints") && scores.contains("densepose"));
  EXPECT_EQ(scores, json::parse(cairn({"eval", "clean", "--json", "--threads", "1", "--out", "found.json"}).out));
  EXPECT_EQ(
      scores,
      json::parse(
          cairn(Arguments{"score", "data.json", "found.json", "--json"} + settings({"model.detections.limit=5"})).out));

  cairn({"report", "clean"});
  EXPECT_THAT(read_file(folder_ / "clean/report.html"), HasSubstr("Cascade Mask Keypoint DensePose R-CNN"));
}

// Or the drift detector would take more people in the images for a slowdown.
TEST_F(Poses, TheHeadsWorkIsThatOfTheirLiveRois) {
  const auto flops = [](const json& nodes, const std::string& name) {
    return std::ranges::find(nodes, name, [](const json& node) { return node["name"].get<std::string>(); })
        ->at("flops")
        .get<double>();
  };
  const Arguments job = Arguments{"tiny.yaml", "--json", "--threads=1"} + keypoints() + densepose();
  const json capacity = json::parse(cairn(Arguments{"graph"} + job).out);
  const json timed = json::parse(cairn(Arguments{"bench"} + job).out)["train"]["nodes"];
  for (const char* name : {"roi_heads.keypoint_head.conv_fcn1", "roi_heads.densepose_head.body_conv_fcn1"}) {
    EXPECT_GT(flops(timed, name), 0) << name;
    EXPECT_LT(flops(timed, name), flops(capacity, name) / 2) << name;  // most images have neither
  }
}

TEST_F(Poses, SamplesShowTheirKeypoints) {
  for (const std::string name : {"with", "without"}) {
    cairn(Arguments{"check", "tiny.yaml", "--draw", name} + (name == "with" ? keypoints() : Arguments{}));
  }
  for (const fs::path& name : list_images({folder_ / "with"})) {
    const bool labelled = (name.stem().string().back() - '0') % 3 == 0;
    EXPECT_EQ(read_file(name) != read_file(folder_ / "without" / name.filename()), labelled) << name;
  }
}

TEST_F(Poses, AnnotationsInAnotherFormAreNamed) {
  // Gives the first `most` objects that have the field this value.
  const auto check_with = [&](const Arguments& head, const char* fields, int status, int most = 100) {
    json coco = coco_;
    const json values = json::parse(fields);
    for (json& item : coco["annotations"]) {
      if (item.contains(values.begin().key()) && most-- > 0) item.update(values);
    }
    folder_.write("data.json", coco.dump());
    const Outcome outcome = cairn(Arguments{"check", "tiny.yaml"} + head, status);
    return outcome.out + outcome.err;
  };
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [0.2, 0.3, 2, 0.5, 0.5, 2, 0, 0, 0]})", 2),
              HasSubstr("fractions (0-1)"));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [[9, 9, 2], [9, 9, 2], [9, 9, 2]]})", 2),
              HasSubstr("one flat list"));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [9, 9, 2, 9, 9, 2]})", 2, 1),
              testing::AllOf(HasSubstr("data-0.png: the object at ["), HasSubstr("has 2 keypoints")));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [9, 9]})", 0, 1),
              testing::AllOf(HasSubstr("annotation 0 of data-0.png: its box is kept"),
                             HasSubstr("a flip swaps:\n  left with right")));
  EXPECT_THAT(check_with(densepose(), R"({"dp_x": [0.1, 0.8], "dp_y": [0.2, 0.5]})", 2), HasSubstr("from 0 to 255"));
  EXPECT_THAT(check_with(densepose(), R"({"dp_U": [51, 230]})", 2), HasSubstr("from 0 to 1,"));
}

TEST_F(Poses, WhatAHeadCannotTrainOnIsRefused) {
  const auto refusal = [&](const Arguments& head, const std::string& setting) {
    return train("run", head + settings({setting}), 2).err;
  };
  EXPECT_THAT(refusal(densepose(), "input.flip=0.5"), HasSubstr("cannot be mirrored"));
  EXPECT_THAT(refusal(densepose(), "input.scale_jitter=[1, 2]"), HasSubstr("not turned or cropped"));
  EXPECT_THAT(refusal(keypoints(), "data.train.annotations=unnamed.json"), HasSubstr("tell left from right"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.sigmas=[0.1]"), HasSubstr("1 numbers for 3 keypoints"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.swaps=[[top, side]]"), HasSubstr("side is not one of"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.names=[a, b, c]"), HasSubstr("must share one list"));
  write_data("plain.json", {{}, {}});
  EXPECT_THAT(refusal(keypoints(), "data.train.annotations=plain.json"), HasSubstr("has no keypoints"));
  EXPECT_THAT(refusal(densepose(), "data.train.annotations=plain.json"), HasSubstr("has no dp_ points"));
}

}  // namespace
}  // namespace cairn::test
