// Every test that needs the keypoint head.

#include <opencv2/imgcodecs.hpp>

#include "tests/support/fixtures.h"
#include "tests/support/poses.h"
#include "tests/support/tiny_model.h"
#include "tools/detection/cairn.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using Keypoints = Poses;

TEST_F(Keypoints, TwoRanksResumeExactlyThroughImagesWithoutAnnotations) {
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
TEST_F(Keypoints, TheHeadsWorkIsThatOfTheirLiveRois) {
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

TEST_F(Keypoints, SamplesShowTheirKeypoints) {
  for (const std::string name : {"with", "without"}) {
    cairn(Arguments{"check", "tiny.yaml", "--draw", name} + (name == "with" ? keypoints() : Arguments{}));
  }
  for (const fs::path& name : list_images({folder_ / "with"})) {
    const bool labelled = (name.stem().string().back() - '0') % 3 == 0;
    EXPECT_EQ(read_file(name) != read_file(folder_ / "without" / name.filename()), labelled) << name;
  }
}

TEST_F(Keypoints, AnnotationsInAnotherFormAreNamed) {
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [0.2, 0.3, 2, 0.5, 0.5, 2, 0, 0, 0]})", 2),
              HasSubstr("fractions (0-1)"));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [[9, 9, 2], [9, 9, 2], [9, 9, 2]]})", 2),
              HasSubstr("one flat list"));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [9, 9, 2, 9, 9, 2]})", 2, 1),
              testing::AllOf(HasSubstr("data-0.png: the object at ["), HasSubstr("has 2 keypoints")));
  EXPECT_THAT(check_with(keypoints(), R"({"keypoints": [9, 9]})", 0, 1),
              testing::AllOf(HasSubstr("annotation 0 of data-0.png: its box is kept"),
                             HasSubstr("a flip swaps:\n  left with right")));
}

TEST_F(Keypoints, WhatAHeadCannotTrainOnIsRefused) {
  EXPECT_THAT(refusal(keypoints(), "data.train.annotations=unnamed.json"), HasSubstr("tell left from right"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.sigmas=[0.1]"), HasSubstr("1 numbers for 3 keypoints"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.swaps=[[top, side]]"), HasSubstr("side is not one of"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.names=[a, b, c]"), HasSubstr("must share one list"));
  EXPECT_THAT(refusal(keypoints(), "model.keypoints.swaps=[a, b]"), HasSubstr("pairs of names"));
  write_data("plain.json", {{}, {}});
  EXPECT_THAT(refusal(keypoints(), "data.train.annotations=plain.json"), HasSubstr("has no keypoints"));
}

TEST_F(Keypoints, OfTheSameNameKeepTheirRowsInFineTuning) {
  const fs::path path = folder_ / "model.safetensors";
  const std::string start = "model.weights=" + path.string();
  const TinyModel old({"model.keypoints={convs: 1, channels: 8, names: [nose, tail]}"});
  save_model(path, old.weights, old.config);
  const std::string head = "model.keypoints={convs: 1, channels: 8, names: [tail, paw, nose]}";
  const TinyModel tuned({head, "seed=1", start});
  const std::string name = "roi_heads.keypoint_head.score_lowres.weight";  // [8, keypoints, 4, 4]
  const std::vector<float> before = old.get(name);
  std::vector<float> expected = TinyModel({head, "seed=1"}).get(name);
  for (std::size_t input = 0; input < 8; ++input) {
    std::copy_n(&before[(input * 2 + 1) * 16], 16, &expected[input * 3 * 16]);
    std::copy_n(&before[input * 2 * 16], 16, &expected[(input * 3 + 2) * 16]);
  }
  EXPECT_EQ(tuned.get(name), expected);

  const TinyModel numbered({head, "model.keypoints.names=[1, 2]", "seed=1", start});
  EXPECT_EQ(numbered.get(name), before);
  save_model(path, numbered.weights, numbered.config);
  const std::string fewer = "model.keypoints.names=[1]";
  EXPECT_EQ(TinyModel({head, fewer, "seed=2", start}).get(name), TinyModel({head, fewer, "seed=2"}).get(name));
}

TEST_F(Keypoints, ReachAProgramThatLinksTheLibrary) {
  TinyModel tiny({"model.keypoints={convs: 1, channels: 8, names: [nose, tail]}"});
  save_model(folder_ / "model", tiny.weights, tiny.config);
  const std::array images{folder_ / "data-0.png"};
  const auto expected = Detector(tiny.config, tiny.blueprint, tiny.store).detect(images);

  Model model(folder_ / "model", {"device=cpu"});
  EXPECT_THAT(model.keypoint_names(), ElementsAre("nose", "tail"));
  const std::vector<Instance> found = model.detect(cv::imread(images[0]), 0);
  ASSERT_EQ(found.size(), 5);
  for (std::size_t row = 0; row < found.size(); ++row) {
    const auto [x, y, score] = expected.at(row).keypoints.at(1);
    EXPECT_EQ(found[row].keypoints.at(1), cv::Point3f(cv::Point3d(x, y, score)));
  }
  EXPECT_THAT([] { TinyModel({"model.keypoints={}"}); }, is_rejected("model.keypoints.names"));
}

TEST_F(Keypoints, InitAddsTheHeadAndFlipsOnlyWhatItCanMirror) {
  Config config = init("dp_");
  EXPECT_TRUE(has_head(config, "keypoints") && !has_head(config, "densepose") && config.input.flip > 0);
  for (const json& names : {json::array({"bow", "port", "starboard"}), json::array()}) {
    coco_["categories"][0]["keypoints"] = names;
    config = init("dp_");
    EXPECT_TRUE(has_head(config, "keypoints") && config.input.flip == 0) << names;
  }
  coco_["categories"][0]["keypoints"] = {"a", "b", "c"};
  coco_["categories"][1]["keypoints"] = json::array({"d"});
  config = init("dp_");
  EXPECT_TRUE(!has_head(config, "keypoints") && config.input.flip > 0);
}

TEST_F(Keypoints, InitTakesCocosKeypointFilesWhereTheHeadIsAskedFor) {
  fs::remove(folder_ / "unnamed.json");
  fs::rename(folder_ / "data.json", folder_ / "person_keypoints_train.json");
  for (json& item : coco_["annotations"]) item.erase("keypoints");
  folder_.write("instances_train.json", coco_.dump());
  cairn({"init", ".", "--out", "boxes/c.yaml"});
  EXPECT_EQ(load_config(folder_ / "boxes/c.yaml").data.train.at(0).annotations.filename(), "instances_train.json");
  fs::remove_all(folder_ / "boxes");
  cairn({"init", ".", "--out", "c.yaml", "--set=model.keypoints={}"});
  const Config config = load_config(folder_ / "c.yaml");
  EXPECT_EQ(config.data.train.at(0).annotations.filename(), "person_keypoints_train.json");
  EXPECT_TRUE(has_head(config, "keypoints"));
}

TEST_F(Keypoints, EachKeyHasItsRuleOnAResume) {
  const Arguments job =
      keypoints() + settings({"data.train.annotations=unnamed.json", "model.keypoints.names=[top, left, right]"});
  train("whole", job + settings({"solver.iterations=2"}));
  train("run", job + settings({"solver.iterations=1"}));
  const auto resume = [&](const Settings& changes, int status = 0) {
    return cairn(Arguments{"resume", "run"} + settings(changes), status).err;
  };
  for (const std::string change : {"=null", ".convs=2", ".channels=16", ".names=[top, right, left]"}) {
    const std::string key = "model.keypoints" + change.substr(0, change.find('='));
    EXPECT_THAT(resume({"model.keypoints" + change}, 2),
                testing::AllOf(HasSubstr("cannot resume"), HasSubstr(key + ": ")));
  }
  EXPECT_THAT(resume({"model.keypoints.limbs=[[top, left]]", "solver.iterations=2"}),
              HasSubstr("leave the result as it is:\n  model.keypoints.limbs: "));
  // The limbs are in the model's metadata, ahead of its tensors.
  const auto tensors = [&](const char* run) {
    const std::string bytes = read_file(folder_ / run / "model.safetensors");
    return bytes.substr(8 + *reinterpret_cast<const std::uint64_t*>(bytes.data()));
  };
  EXPECT_TRUE(tensors("run") == tensors("whole"));
  EXPECT_THAT(resume({"model.keypoints={swaps: [], sigmas: [0.1, 0.1, 0.1]}", "solver.iterations=3"}),
              testing::AllOf(HasSubstr("\n  model.keypoints.swaps: "), HasSubstr("\n  model.keypoints.sigmas: ")));
  EXPECT_EQ(on_resume("model.keypoints.swaps"), OnResume::applied);
  EXPECT_EQ(on_resume("model.keypoints.sigmas"), OnResume::rescored);
}

TEST_F(Keypoints, OthersInTheValidationDataAreRefusedBeforeTraining) {
  coco_["categories"][0]["keypoints"] = {"a", "b", "c"};
  folder_.write("other.json", coco_.dump());
  EXPECT_THAT(refusal(keypoints(), "data.val={annotations: other.json, images: .}"), HasSubstr("must share one list"));
  EXPECT_TRUE(lines("run/metrics.jsonl").empty());
}

}  // namespace
}  // namespace cairn::test
