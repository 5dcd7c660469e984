#include <opencv2/imgcodecs.hpp>

#include "data/image/iuv.h"
#include "models/heads/densepose.h"
#include "tests/support/fixtures.h"
#include "tests/support/poses.h"
#include "tests/support/tiny_model.h"
#include "tools/detection/cairn.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using testing::HasSubstr;

using DensePose = Poses;

TEST_F(DensePose, ScoresPointsByPartAndCountsThoseOfAMissedObjectAsWrong) {
  const auto densepose =
      std::make_shared<DensePoseTarget>(DensePoseTarget{{{50, 50, 0.7F, 0.4F, 3}, {200, 200, 0, 0, 4}}});
  const Rect box{10, 10, 50, 70};
  const Dataset dataset{.classes = {"person"},
                        .images = {{.objects = {{.box = box, .area = 1, .densepose = densepose},
                                                {.box = {60, 10, 90, 70}, .area = 1, .densepose = densepose}}}},
                        .has_densepose = true};
  // Part 3 everywhere, at (0.4, 0).
  constexpr std::size_t kCells = DensePoseMaps::kSide * DensePoseMaps::kSide;
  std::vector<float> body(2 * kCells);
  std::vector<float> parts(DensePoseTarget::kLabels * kCells);
  for (std::size_t cell = 0; cell < kCells; ++cell) body[2 * cell + 1] = parts[DensePoseTarget::kLabels * cell + 3] = 1;
  const std::vector<float> u(parts.size(), 0.401F);
  const std::vector<float> v(parts.size(), -1);
  Detection found{.score = 1, .box = box};
  parse_config("model: {densepose: {}}", "").heads().at(0)->decode({{body, parts, u, v}}, found);
  const auto scores = to_json(score_model(dataset, std::array{found}, {})).at("densepose");
  EXPECT_EQ(scores.at("part_accuracy"), 0.25);
  EXPECT_NEAR(scores.at("uv_error").get<double>(), 0.5, 1e-6);

  EXPECT_THROW(decode_iuv(found.iuv, {0, 0, 5, 5}), InputError);
  EXPECT_THROW(decode_iuv("not a picture", box), InputError);
}

TEST_F(DensePose, WhatItCannotTrainOnIsRefused) {
  write_data("plain.json", {{}, {}});
  EXPECT_THAT(refusal(densepose(), "input.flip=0.5"), HasSubstr("cannot be mirrored"));
  EXPECT_THAT(refusal(densepose(), "input.scale_jitter=[1, 2]"), HasSubstr("not turned or cropped"));
  EXPECT_THAT(refusal(densepose(), "data.train.annotations=plain.json"), HasSubstr("has no dp_ points"));
  EXPECT_THAT(check_with(densepose(), R"({"dp_x": [0.1, 0.8], "dp_y": [0.2, 0.5]})", 2), HasSubstr("from 0 to 255"));
  EXPECT_THAT(check_with(densepose(), R"({"dp_U": [51, 230]})", 2), HasSubstr("from 0 to 1,"));
}

TEST_F(DensePose, ReachesAProgramThatLinksTheLibrary) {
  TinyModel tiny({"model.densepose={convs: 1, channels: 8}"});
  save_model(folder_ / "model", tiny.weights, tiny.config);
  const std::array images{folder_ / "data-0.png"};
  const auto expected = Detector(tiny.config, tiny.blueprint, tiny.store).detect(images);

  const std::vector<Instance> found = Model(folder_ / "model", {"device=cpu"}).detect(cv::imread(images[0]), 0);
  ASSERT_EQ(found.size(), 5);
  for (std::size_t row = 0; row < found.size(); ++row) {
    const cv::Mat& iuv = found[row].iuv;
    const Image decoded = decode_iuv(expected.at(row).iuv, expected[row].box);
    EXPECT_EQ((Size{iuv.cols, iuv.rows}), decoded.size);
    EXPECT_TRUE(std::equal(iuv.datastart, iuv.dataend, decoded.pixels.get()));
  }
}

TEST_F(DensePose, InitAddsTheHeadWherePointsCanBeUsed) {
  Config config = init("keypoints");
  EXPECT_TRUE(has_head(config, "densepose") && config.input.flip == 0);
  EXPECT_TRUE(config.solver.clip_norm);  // its losses are sums over points, and diverge without
  for (json& item : coco_["annotations"]) {
    if (item.contains("dp_U")) item["dp_U"] = {51, 230};
  }
  config = init("keypoints");
  EXPECT_TRUE(!has_head(config, "densepose") && config.input.flip > 0);
}

}  // namespace
}  // namespace cairn::test
