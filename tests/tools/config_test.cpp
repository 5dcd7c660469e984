#include "tools/config/config.h"

#include "engine/config/setting.h"
#include "tests/support/configs.h"
#include "tests/support/files.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Configs : public testing::Test {
 protected:
  Config load(const std::string& yaml, const Settings& settings = {}) const {
    return load_config(folder_.write("run.yaml", yaml), settings);
  }
  auto loading(const std::string& yaml, const Settings& settings = {}) const {
    return [=, this] { load(yaml, settings); };
  }

  TempFolder folder_;
  fs::path sources_ = CAIRN_SOURCE_DIR;
  std::string data_ = "data: {train: {annotations: a.json, images: pictures, list: ids.txt}}\n";
};

TEST_F(Configs, ABaseThenTheFileThenSettings) {
  folder_.write("bases/one.yaml", "seed: 1\nsolver: {batch: 4, lr: 0.1, momentum: 0.8}\nmodel: {mask: {convs: 2}}");
  const Config config = load("solver: {lr: 0.2, batch: 8}\nmodel: {mask: {channels: 64}}\nbase: bases/one.yaml",
                             {"solver.batch=2", "input={flip: 0}"});
  EXPECT_EQ(config.seed, 1);
  EXPECT_EQ(config.solver.momentum, 0.8);
  EXPECT_EQ(config.solver.lr, 0.2);
  EXPECT_EQ(config.solver.batch, 2);
  EXPECT_EQ(config.input.flip, 0);
  EXPECT_EQ(shown(config, "model.mask"), "{convs: 2, channels: 64}");
  EXPECT_FALSE(has_head(load("base: bases/one.yaml", {"model.mask=null"}), "mask"));
  EXPECT_EQ(shown(load("base: bases/one.yaml", {"model.mask=null", "model.mask.channels=8"}), "model.mask"),
            "{convs: 4, channels: 8}");
  EXPECT_EQ(shown(load("", {"model.mask.convs=1"}), "model.mask"), "{convs: 1, channels: 256}");
  EXPECT_TRUE(has_head(load("model: {mask: {}}"), "mask"));
}

TEST_F(Configs, TheDefaultBackboneIsNotNamedInWhatIsSaved) {
  const Config named = load("model: {backbone: {depth: 18, type: resnet}}", {"model.backbone.type=resnet"});
  EXPECT_THAT(to_yaml(named), HasSubstr("\n  backbone:\n    depth: 18\n"));
  EXPECT_EQ(model_yaml(named), model_yaml(load("", {"model.backbone.depth=18"})));
  EXPECT_THAT(loading("", {"model.backbone.type=vgg"}), is_rejected("model.backbone.type", "one of resnet"));
}

TEST_F(Configs, ACopyHasItsOwnBackboneAndHeads) {
  const Config first = load("model: {mask: {}}");
  Config second = first;
  apply_setting(second, Setting::from_argument("model={backbone: {freeze: 1}, mask: {convs: 1}}"));
  EXPECT_THAT(differences(first, second), ElementsAre(testing::FieldsAre("model.backbone.freeze", "2", "1"),
                                                      testing::FieldsAre("model.mask.convs", "4", "1")));
}

TEST_F(Configs, ReadsValuesAsPeopleTypeThem) {
  const Config config = load(
      "\xEF\xBB\xBF---\r\nsolver:\r\n  lr: 1e-3  # é\r\n  iterations: 9e4\r\n  warmup: ~\r\n  decay_at: 60_000\r\n"
      "validate:\r\ndata:\r\n  root: données d'été\r\n  skip_empty: Yes\r\n  classes: [no, 007, 'a: b']\r\n---\r\n");
  EXPECT_EQ(config.solver.lr, 0.001);
  EXPECT_EQ(config.solver.iterations, 90000);
  EXPECT_FALSE(config.solver.warmup);
  EXPECT_THAT(*config.solver.decay_at, ElementsAre(60000));
  EXPECT_EQ(config.data.root, folder_ / "données d'été");
  EXPECT_TRUE(config.data.skip_empty);
  EXPECT_THAT(config.data.classes, ElementsAre("no", "007", "a: b"));
  EXPECT_EQ(load("# old line ends\rseed: 3\r").seed, 3);
}

TEST_F(Configs, PathsStartWhereTheyAreGiven) {
  folder_.write("bases/one.yaml", data_ + "model: {weights: w.safetensors}");
  const Config config = load("base: bases/one.yaml");
  EXPECT_EQ(config.weights, folder_ / "bases/w.safetensors");
  EXPECT_EQ(config.data.train.at(0).images, folder_ / "pictures");
  EXPECT_EQ(load(data_, {"data.root=sets/"}).data.train.at(0).list, fs::current_path() / "sets/ids.txt");
  EXPECT_EQ(load(data_, {"data.train.images=/pictures"}).data.train.at(0).images, "/pictures");
  EXPECT_EQ(load("data: {root: ~/sets}").data.root, fs::path(std::getenv("HOME")) / "sets");
  EXPECT_EQ(load("model: {backbone: {weights: hf://a/b}}").backbone_weights, "hf://a/b");
}

TEST_F(Configs, AWholeSourceReplacesTheInheritedOne) {
  EXPECT_EQ(load(data_, {"data.train={annotations: b.json, images: b}"}).data.train.at(0).list, "");
  const Source changed = load(data_, {"data.train={list: b.txt}"}).data.train.at(0);
  EXPECT_EQ(changed.annotations, folder_ / "a.json");
  EXPECT_EQ(changed.list, folder_ / "b.txt");
  EXPECT_TRUE(load(data_, {"data.train=null"}).data.train.empty());
  EXPECT_TRUE(load("data: {train: {annotations: null, images: null, list: null}}").data.train.empty());
  EXPECT_THAT(loading("data: {val: [{annotations: a, images: a}, {annotations: b, images: b}]}", {"data.val.list=c"}),
              is_rejected("data.val has several sources"));
}

TEST_F(Configs, AMistakeIsNamedWithItsPlace) {
  EXPECT_THAT(loading("seed: 1\nsolver:\n  iteratons: 5"), is_rejected("run.yaml:3", "nearest is solver.iterations"));
  EXPECT_THAT(loading("lr: 1"), is_rejected("run.yaml:1", "nearest is solver.lr"));
  EXPECT_THAT(loading("modle: {}"), is_rejected("nearest is model"));
  EXPECT_THAT(loading("data:\n  val:\n  - image: a"), is_rejected("run.yaml:3", "nearest is data.val.images"));
  EXPECT_THAT(loading("", {"model.mask.conv=1"}), is_rejected("--set", "nearest is model.mask.convs"));
  EXPECT_THAT(loading("solver: {}\nseed: 1\nsolver: {}"), is_rejected("run.yaml:3", "twice", "line 1"));
  EXPECT_THAT(loading("seed: 1\nsolver: [\n"), is_rejected("run.yaml:", "not valid YAML"));
  EXPECT_THAT(loading("seed: 1\n---\nseed: 2"), is_rejected("run.yaml:2", "follows the end"));
  EXPECT_THAT(loading("", {"input.short_side=[64],96"}), is_rejected("not valid YAML"));
  EXPECT_THAT(loading("solver:\n\tlr: 1\n\tbatch: 2"), is_rejected("run.yaml:2", "tabs"));
  EXPECT_THAT(loading("solver:\n  lr:\u00a01\n  batch: 2"), is_rejected("no-break"));
  EXPECT_THAT(loading("solver.lr: 1"), is_rejected("nest"));
  EXPECT_THAT(loading("data: {classes: [caf\xE9]}"), is_rejected("data.classes", "UTF-8"));
  EXPECT_THAT(loading("base: run.yaml"), is_rejected("leads back"));
  EXPECT_THAT(loading("base: none.yaml"), is_rejected("run.yaml:1", "none.yaml"));
  EXPECT_THAT(loading("", {"seed"}), is_rejected("KEY=VALUE"));
  EXPECT_THAT(loading(std::string(2 << 20, '#')), is_rejected("1 MiB"));
}

TEST_F(Configs, ImpossibleValuesAreRefusedByKey) {
  for (const std::string setting : {"seed=-1",
                                    "seed=1.5",
                                    "seed=",
                                    "device=gpu",
                                    "solver.lr=.nan",
                                    "solver.lr=nan",
                                    "solver.lr=0,01",
                                    "solver.lr=[1]",
                                    "solver.batch=0",
                                    "solver.accumulate=3",
                                    "solver.iterations=null",
                                    "solver=4",
                                    "input.pad_to=48",
                                    "input.short_side=[]",
                                    "input.mean=[1, 2]",
                                    "input.std=[0.2, 0.2, 0.2]",
                                    "data.classes=[a, a]",
                                    "data.classes=a, b",
                                    "data.skip_empty=2",
                                    "data.val=a.json",
                                    "model.backbone.depth=20",
                                    "model.mask=true",
                                    "model.rpn.anchor_sizes=[32]",
                                    "model.box.stage_ious=[0.7, 0.5]",
                                    "validate.metric=AP"}) {
    EXPECT_THAT(loading("", {setting}), is_rejected(setting.substr(0, setting.find('=')))) << setting;
  }
  EXPECT_THAT(loading("data: {val: {annotations: a.json}}"), is_rejected("data.val.images"));
  EXPECT_THAT(loading("solver: {iterations: 5, epochs: 1}"), is_rejected("not both"));
}

TEST_F(Configs, TrainingRefusesToFreezeRandomWeights) {
  const auto checking = [&](const Settings& settings) { return [=, this] { check_trainable(load(data_, settings)); }; };
  EXPECT_THAT(checking({"model.backbone.freeze=0"}), is_rejected("model.backbone.norm: frozen_bn"));
  EXPECT_THAT(checking({"model.backbone.norm=group"}), is_rejected("model.backbone.freeze: 2"));
  EXPECT_THAT(checking({"model.weights=w", "validate.metric=mask.AP"}), is_rejected("validate.metric"));
  EXPECT_THAT(checking({"model.weights=w", "validate.patience=2"}), is_rejected("validate.patience"));
  EXPECT_THAT(checking({"data.train=null"}), is_rejected("data.train"));
  EXPECT_NO_THROW(checking({"model.backbone={norm: group, freeze: 0}"})());
}

TEST_F(Configs, DefaultsFollowFromOtherSettings) {
  Config standard = load("");
  resolve_for_device(standard, *open_device({DeviceChoice::cpu}));
  resolve_for_data(standard, {"a", "b"}, 117266);
  EXPECT_EQ(standard.precision, Precision::fp32);
  EXPECT_EQ(standard.input.pad_to, 32);
  EXPECT_EQ(standard.model.classes, 2);
  EXPECT_EQ(standard.solver.lr, 0.02);
  EXPECT_EQ(standard.solver.warmup, 1000);
  EXPECT_THAT(*standard.solver.decay_at, ElementsAre(60000, 80000));

  Config small = load("solver: {batch: 4, epochs: 3, decay_at: []}");
  resolve_for_data(small, {"a"}, 119);
  EXPECT_EQ(small.solver.iterations, 90);
  EXPECT_EQ(small.solver.lr, 0.005);
  EXPECT_EQ(small.solver.warmup, 9);
  EXPECT_TRUE(small.solver.decay_at->empty());
  EXPECT_EQ(small.validate.every, 9);
  EXPECT_FALSE(load("solver: {epochs: 3}", {"solver.iterations=5"}).solver.epochs);
}

TEST_F(Configs, AWrittenConfigLoadsAnywhereAndItsDataCanMove) {
  Config config = load(data_, {"solver.weight_decay=1e-5", "solver.lr=0.012345678901234568", "model.mask.convs=1"});
  resolve_for_data(config, {"null", R"(a "b" \ #c)", "猫\n"}, 10);
  const std::string yaml = to_yaml(config);
  EXPECT_THAT(yaml, HasSubstr("\n  weight_decay: 1.0e-05\n"));

  const fs::path file = folder_.write("elsewhere/config.yaml", yaml);
  const Config loaded = load_config(file);
  EXPECT_EQ(to_yaml(loaded), yaml);
  EXPECT_EQ(loaded.data.classes, config.data.classes);
  EXPECT_EQ(loaded.solver.lr, config.solver.lr);
  EXPECT_EQ(loaded.data.train.at(0).images, folder_ / "pictures");

  const Config moved = load_config(file, {"data.root=/moved", "solver.batch=8"});
  EXPECT_EQ(moved.data.train.at(0).images, "/moved/pictures");
  EXPECT_THAT(differences(loaded, moved), ElementsAre(testing::FieldsAre("data.root", testing::_, "\"/moved\""),
                                                      testing::FieldsAre("solver.batch", "16", "8")));
}

TEST_F(Configs, EveryRecipeCanTrain) {
  int recipes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(sources_ / "configs")) {
    if (entry.is_directory()) continue;
    EXPECT_NO_THROW(check_trainable(load_config(entry.path()))) << entry.path();
    EXPECT_THAT(read_file(entry.path()),
                testing::Not(testing::HasSubstr("\n  root:")));  // by name, it must be the working folder
    ++recipes;
  }
  EXPECT_GE(recipes, 8);
  const Config cascade = load_config(sources_ / "configs/coco/cascade_mask_r50.yaml");
  EXPECT_TRUE(has_head(cascade, "mask") && cascade.data.skip_empty);
  EXPECT_THAT(cascade.model.box.stage_ious, ElementsAre(0.5, 0.6, 0.7));
}

TEST_F(Configs, TheReferenceNamesEveryKey) {
  const std::string page = read_file(sources_ / "docs/configuration.md");
  for (const std::string& name : key_names()) EXPECT_NE(page.find("`" + name + "`"), std::string::npos) << name;
}

}  // namespace
}  // namespace cairn::test
