#include <cmath>

#include "models/weights/hub.h"
#include "tests/support/files.h"
#include "tests/support/tiny_model.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

using Tensors = std::map<std::string, std::pair<Shape, std::vector<float>>>;

Tensors read_all(const fs::path& path) {
  const TensorFile file(path);
  Tensors tensors;
  for (const auto& [name, entry] : file.entries()) tensors[name] = {entry.shape, file.floats(name)};
  return tensors;
}

void write_all(const fs::path& path, const Tensors& tensors) {
  std::vector<TensorView> views;
  for (const auto& [name, tensor] : tensors) views.push_back({name, tensor.first, tensor.second});
  write_tensors(path, views);
}

class ModelFiles : public testing::Test {
 protected:
  ModelFiles() { save_model(path_, model_.weights, model_.config); }

  TempFolder folder_;
  fs::path path_ = folder_ / "model.safetensors";
  std::string start_ = "model.weights=" + path_.string();
  TinyModel model_;
};

TEST_F(ModelFiles, HaveDetectron2sShapesAndDescribeThemselves) {
  const TensorFile file(path_);
  EXPECT_THAT(file.entries().at("backbone.bottom_up.stem.conv1.weight").shape, ElementsAre(64, 3, 7, 7));
  EXPECT_THAT(file.entries().at("roi_heads.box_head.fc1.weight").shape, ElementsAre(32, 32 * 7 * 7));
  EXPECT_THAT(file.entries().at("roi_heads.box_predictor.cls_score.weight").shape, ElementsAre(4, 32));
  EXPECT_THAT(file.entries().at("roi_heads.mask_head.predictor.weight").shape, ElementsAre(3, 16, 1, 1));
  const Config config = read_model_config(file);
  EXPECT_THAT(config.data.classes, ElementsAre("circle", "square", "triangle"));
  EXPECT_EQ(config.input.test_short_side, 64);
  EXPECT_EQ(shown(config, "model.mask"), "{convs: 1, channels: 16}");
}

TEST_F(ModelFiles, DependOnNothingButWeightsAndModel) {
  const TinyModel other({start_, "seed=5", "solver.iterations=7", "data.train={annotations: a, images: b}"});
  save_model(folder_ / "other", other.weights, other.config);
  EXPECT_TRUE(read_file(folder_ / "other") == read_file(path_));
}

TEST_F(ModelFiles, LoadWholeOrNotAtAll) {
  Tensors tensors = read_all(path_);
  auto renamed = tensors.extract("backbone.fpn_output2.bias");
  renamed.key() = "backbone.fpn_out2.bias";
  tensors.insert(std::move(renamed));
  tensors["backbone.fpn_output3.bias"].first = {2, 16};
  tensors["backbone.fpn_output4.bias"].second[3] = INFINITY;
  write_all(path_, tensors);

  TinyModel other({"seed=1"});
  const auto before = other.get("backbone.bottom_up.stem.conv1.weight");
  EXPECT_THAT([&] { load_weights(other.weights, TensorFile(path_)); },
              is_rejected("fpn_output2.bias is missing", "fpn_out2.bias is not part", "fpn_output3.bias is [2, 16]",
                          "fpn_output4.bias holds a value that is not finite"));
  EXPECT_EQ(other.get("backbone.bottom_up.stem.conv1.weight"), before);
}

TEST_F(ModelFiles, AreNotSavedWithANan) {
  model_.weights.set(model_.parameter("backbone.fpn_output2.bias"), std::vector<float>(32, NAN));
  EXPECT_THAT([&] { save_model(folder_ / "bad", model_.weights, model_.config); },
              fails_with<std::runtime_error>("backbone.fpn_output2.bias"));
  EXPECT_FALSE(fs::exists(folder_ / "bad"));
}

TEST_F(ModelFiles, KeepTheRowsOfClassesWithTheSameName) {
  for (const std::string stages : {"model.box.stage_ious=[0.5]", "model.box.stage_ious=[0.5, 0.6]"}) {
    const TinyModel old({stages});
    save_model(path_, old.weights, old.config);
    const std::string classes = "data.classes=[triangle, nut, circle, bolt]";
    const TinyModel fresh({stages, classes, "seed=1"});
    const TinyModel tuned({stages, classes, "seed=1", start_});
    const auto expect_rows = [&](const std::string& name, const std::vector<int>& sources) {
      const std::vector<float> before = old.get(name);
      std::vector<float> expected = fresh.get(name);
      const std::size_t width = expected.size() / sources.size();
      for (std::size_t row = 0; row < sources.size(); ++row) {
        if (sources[row] >= 0) std::copy_n(&before[sources[row] * width], width, &expected[row * width]);
      }
      EXPECT_EQ(tuned.get(name), expected) << name;
    };
    const bool cascade = old.config.model.box.stage_ious.size() > 1;
    const std::string predictor = cascade ? "roi_heads.box_predictor.1." : "roi_heads.box_predictor.";
    expect_rows(predictor + "cls_score.weight", {2, -1, 0, -1, 3});
    expect_rows(predictor + "bbox_pred.weight", cascade ? std::vector{0} : std::vector{2, -1, 0, -1});
    expect_rows("roi_heads.mask_head.predictor.weight", {2, -1, 0, -1});
  }
}

TEST_F(ModelFiles, StartARunThatAddsOrDropsAnyHead) {
  const std::string shared = "roi_heads.box_head.fc2.weight";
  for (const auto& head : make_heads()) {
    const std::string none = "model.mask=null";
    const std::string with = tiny_head(*head);
    const TinyModel plain({none});
    save_model(path_, plain.weights, plain.config);
    const TinyModel added({none, with, "seed=1", start_});
    EXPECT_EQ(added.get(shared), plain.get(shared));
    const std::string parameter = added.blueprint.parameters.end()[-2].name;  // its last layer's weight
    EXPECT_THAT(parameter,
                testing::AllOf(testing::StartsWith(std::string(head->facts.prefixes[0])), testing::EndsWith("weight")));
    EXPECT_EQ(added.get(parameter), TinyModel({none, with, "seed=1"}).get(parameter));
    save_model(path_, added.weights, added.config);
    EXPECT_EQ(TinyModel({none, "seed=2", start_}).get(shared), plain.get(shared));
  }
}

TEST_F(ModelFiles, StartARunOnOtherClassesButNotWithOtherPixels) {
  const TinyModel tuned({start_, "seed=1", "data.classes=[nut]"});
  EXPECT_EQ(tuned.get("roi_heads.box_head.fc2.weight"), model_.get("roi_heads.box_head.fc2.weight"));
  EXPECT_THAT([&] { TinyModel({start_, "input.order=bgr"}); }, is_rejected("input.order"));

  write_all(path_, read_all(path_));
  EXPECT_THAT([&] { TinyModel({start_, "data.classes=[nut]"}); }, is_rejected("cls_score.weight is [4, 32]"));
  EXPECT_THAT([&] { read_model_config(TensorFile(path_)); }, is_rejected("bare tensors"));
}

TEST_F(ModelFiles, StartARunThatNamesTheirFolder) {
  const TinyModel tuned({"model.weights=" + folder_.path().string(), "seed=1"});
  EXPECT_EQ(tuned.get("roi_heads.box_head.fc2.weight"), model_.get("roi_heads.box_head.fc2.weight"));
}

TEST(Backbones, GiveTheirStridesAndCountTheirLayersInOrder) {
  for (const auto& backbone : all_backbones()) {
    Graph graph;
    for (const auto& [features, stride] : backbone->build(graph, graph.input(DType::f32, {1, 64, 96, 3}))) {
      EXPECT_EQ((Shape{features[1] * stride, features[2] * stride}), (Shape{64, 96})) << backbone->type();
    }
    int last = 0;
    for (const Parameter& parameter : graph.parameters) {
      const int layer = backbone->layer_of(parameter.name);
      EXPECT_THAT(layer - std::exchange(last, layer), testing::AnyOf(0, 1)) << parameter.name;
    }
  }
  EXPECT_EQ(all_backbones().front()->layer_of("res5.2.conv3.weight"), 16);  // ResNet-50 has 16 blocks
}

TEST(Backbones, APublishedResNetLoadsUnderDetectron2sNames) {
  CAIRN_REQUIRE_DATA();  // it is downloaded
  const std::string source = "hf://timm/resnet18.a1_in1k";
  const std::string setting = "model.backbone.weights=" + source;
  const TinyModel model({setting, "model.backbone.norm=frozen_bn"});
  const TensorFile file(fetch_weights(source));
  for (const auto& [ours, theirs] :
       std::map<std::string, std::string>{{"stem.conv1.weight", "conv1.weight"},
                                          {"stem.conv1.norm.running_var", "bn1.running_var"},
                                          {"res2.1.conv2.norm.bias", "layer1.1.bn2.bias"},
                                          {"res3.0.shortcut.weight", "layer2.0.downsample.0.weight"},
                                          {"res4.0.shortcut.norm.running_mean", "layer3.0.downsample.1.running_mean"},
                                          {"res5.1.conv1.weight", "layer4.1.conv1.weight"}}) {
    EXPECT_TRUE(model.get("backbone.bottom_up." + ours) == file.floats(theirs)) << ours;
  }
  EXPECT_THAT([&] { TinyModel({setting}); }, is_rejected("batch norm", "model.backbone.norm"));
  EXPECT_THAT([&] { TinyModel({setting, "model.backbone={norm: frozen_bn, depth: 34}"}); }, is_rejected("is missing"));
}

}  // namespace
}  // namespace cairn::test
