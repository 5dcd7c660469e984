#include <nlohmann/json.hpp>

#include "tests/support/fixtures.h"
#include "tests/support/program.h"
#include "tests/support/tiny_model.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Cli : public CommandTest {
 protected:
  std::string output(const std::vector<std::string>& arguments) const { return cairn(arguments).out; }
  json result(std::vector<std::string> arguments) const {
    arguments.emplace_back("--json");
    return json::parse(output(arguments));
  }
  std::string refusal(const std::vector<std::string>& arguments) const {
    const Outcome outcome = cairn(arguments, 2);
    EXPECT_EQ(outcome.out, "");
    return outcome.err;
  }
};

// Adds a run with an untrained model, and data with two images of one name.
class CliWithRun : public Cli {
 protected:
  CliWithRun() {
    write_image(folder_ / "été 1/a.png", banded_image({80, 60}));
    write_image(folder_ / "été 1/more/a.png", banded_image({60, 80}));
    folder_.write("val.json", R"({
      "images": [{"id": 7, "file_name": "a.png", "width": 80, "height": 60},
                 {"id": 9, "file_name": "more/a.png", "width": 60, "height": 80}],
      "categories": [{"id": 5, "name": "triangle"}, {"id": 6, "name": "circle"}, {"id": 8, "name": "square"}],
      "annotations": [{"id": 1, "image_id": 7, "category_id": 6, "bbox": [10, 10, 30, 30],
                       "segmentation": [[10, 10, 40, 10, 40, 40, 10, 40]]}]})");
    const TinyModel model({"data.root=" + folder_.path().string(), val_});
    save_model(folder_ / "run/model.safetensors", model.weights, model.config);
    folder_.write("run/config.yaml", to_yaml(model.config));
    folder_.write("run/metrics.jsonl", "");
  }

  std::string val_ = "data.val={annotations: val.json, images: été 1}";
};

TEST_F(Cli, BadArgumentsGiveStatus2) {
  EXPECT_THAT(output({"--help"}), HasSubstr("predict"));
  EXPECT_THAT(refusal({}), HasSubstr("subcommand"));
  EXPECT_THAT(refusal({"train", "a.yaml"}), HasSubstr("--out"));
  EXPECT_THAT(refusal({"graph", "none.yaml"}), HasSubstr("none.yaml"));
  EXPECT_THAT(refusal({"eval", "."}), HasSubstr("model.safetensors"));
  EXPECT_THAT(refusal({"eval", "a", "--threads", "0"}), HasSubstr("--threads"));
  EXPECT_THAT(refusal({"predict", "a", "b", "--out", ""}), HasSubstr("--out"));
}

TEST_F(Cli, AMistypedCommandSuggestsTheRightOne) {
  EXPECT_THAT(cairn({"trian", "tiny.yaml", "--out", "run"}, 2).err, testing::HasSubstr("Did you mean `cairn train`?"));
  EXPECT_THAT(cairn({"Predict"}, 2).err, testing::HasSubstr("Did you mean `cairn predict`?"));
  EXPECT_THAT(cairn({"photographs"}, 2).err, testing::HasSubstr("--help"));
}

TEST_F(Cli, SampleRewritesOnlyItsOwnFolderAndGraphReadsIt) {
  folder_.write("mine/val.json", "mine");
  EXPECT_THAT(refusal({"sample", "mine"}), HasSubstr("val.json"));
  EXPECT_EQ(read_file(folder_ / "mine/val.json"), "mine");
  output({"sample", "shapes"});
  output({"sample", "shapes"});

  folder_.write("tiny.yaml", TinyModel::kYaml);
  const json nodes = result({"graph", "--set", "input.short_side=[32, 64]", "tiny.yaml", "--set",
                             "data={root: shapes, train: {annotations: train.json, images: images}}"});
  const auto stem = std::ranges::find_if(nodes, [](const json& node) { return node["flops"] > 0; });
  ASSERT_NE(stem, nodes.end());
  EXPECT_THAT(stem->at("name"), HasSubstr("stem.conv1"));
  EXPECT_EQ(stem->at("outputs"), json::parse(R"([{"dtype": "f32", "shape": [2, 32, 48, 64]}])"));
  EXPECT_EQ(stem->at("attributes").dump(), R"({"kernel_size":7,"padding":3,"stride":2})");
  EXPECT_EQ(stem->at("flops"), 2.0 * 2 * 32 * 48 * 64 * 7 * 7 * 3);
}

TEST_F(Cli, GraphShowsARecipeWithoutItsData) {
  EXPECT_THAT(
      output({"graph", CAIRN_SOURCE_DIR "/configs/coco/cascade_mask_r50.yaml"}),
      testing::AllOf(HasSubstr("roi_heads.box_head.2.fc1"), HasSubstr("; iou=0.7, classes=80, centre_weight=30")));
}

TEST_F(CliWithRun, EvalScoresARunOrALoneModelAndSparesItsInputs) {
  const json scores = result({"eval", "run", "--out", "out/results.json"});
  EXPECT_TRUE(scores.at("mask").at("AP").is_number());
  const json results = json::parse(read_file(folder_ / "out/results.json"));
  EXPECT_EQ(results.front()["image_id"], 7);
  EXPECT_EQ(results.back()["image_id"], 9);

  fs::copy(folder_ / "run/model.safetensors", folder_ / "alone.safetensors");
  EXPECT_THAT(refusal({"eval", "alone.safetensors"}), HasSubstr("data.val"));
  output({"eval", "alone.safetensors", "--set", val_, "--out", "alone.json"});
  EXPECT_EQ(json::parse(read_file(folder_ / "alone.json")), results);

  for (const char* input : {"./val.json", "run/model.safetensors", "été 1/a.png"}) {
    EXPECT_THAT(refusal({"eval", "run", "--out", input}), HasSubstr("is an input"));
  }
}

TEST_F(CliWithRun, AModelsOwnDetectionsAsTruthGiveFullMarks) {
  EXPECT_LT(result({"eval", "run", "--out", "results.json"})["box"]["AP"], 0.5);
  json truth = json::parse(read_file(folder_ / "val.json"));
  truth["annotations"] = json::parse(read_file(folder_ / "results.json"));
  folder_.write("own.json", truth.dump());
  output({"predict", "run", "été 1", "--out", ".", "--no-draw", "--min-score", "0"});

  EXPECT_NEAR(result({"eval", "run", "--set", "data.val.annotations=own.json"})["box"]["AP"], 1, 1e-9);
  EXPECT_NEAR(result({"score", "own.json", "results.json"})["box"]["AP"], 1, 1e-9);
  EXPECT_NEAR(result({"score", "own.json", "detections.json"})["box"]["AP"], 1, 1e-9);
  EXPECT_LT(result({"score", "own.json", "results.json", "--set", "model.detections.limit=1"})["box"]["AP"], 1);
}

TEST_F(CliWithRun, PredictKeepsImagesOfOneNameApartAndCanRunAgain) {
  const std::vector<std::string> command{"predict", "run", "été 1", "--out", "été 1/out", "--min-score", "0"};
  const json found = result(command);
  EXPECT_EQ(found, json::parse(read_file(folder_ / "été 1/out/detections.json")));
  EXPECT_EQ(found.front()["file"], "été 1/a.png");
  EXPECT_EQ(found.back()["segmentation"]["size"], json({80, 60}));
  const Size wide = read_image_size(folder_ / "été 1/out/a.png");
  const Size tall = read_image_size(folder_ / "été 1/out/a-2.png");
  EXPECT_TRUE(wide.width > wide.height && tall.width < tall.height);
  EXPECT_EQ(result(command), found);

  EXPECT_EQ(result({"predict", "run", "été 1/a.png", "--out", "bare", "--no-draw", "--min-score", "1"}), json::array());
  EXPECT_FALSE(fs::exists(folder_ / "bare/a.png"));
}

TEST_F(CliWithRun, PredictWritesNothingOnBadInput) {
  const std::string image = read_file(folder_ / "été 1/a.png");
  EXPECT_THAT(refusal({"predict", "run", "été 1", "--out", "été 1"}), HasSubstr("is an input"));
  EXPECT_EQ(read_file(folder_ / "été 1/a.png"), image);

  EXPECT_THAT(refusal({"predict", "run", "été 1", "z.png", "--out", "out"}), HasSubstr("z.png"));
  EXPECT_THAT(refusal({"predict", "val.json", "été 1/a.png", "--out", "out"}), HasSubstr("not a safetensors file"));
  EXPECT_FALSE(fs::exists(folder_ / "out"));
}

}  // namespace
}  // namespace cairn::test
