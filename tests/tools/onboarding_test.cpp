// cairn init and cairn check, and the limits of what they read.

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <sys/resource.h>
#include <yaml-cpp/yaml.h>

#include "data/survey.h"
#include "tests/support/fixtures.h"
#include "tests/support/program.h"
#include "tests/support/tiny_model.h"
#include "tools/config/keys.h"
#include "tools/detection/model_file.h"

namespace cairn::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class UsersFolder : public CommandTest {
 protected:
  // Every image has pixels of its own.
  void add_image(const fs::path& path) {
    ++images_;
    write_image(folder_ / path,
                make_image({60, 40}, [&](int x, int, int channel) { return channel * (x + 9 * images_); }));
  }

  // Adds the images 0.png, 1.png and so on, each with one object, and returns their annotations.
  json add_coco(const fs::path& file, const fs::path& images, int count, const json& object = json::object()) {
    json coco = {{"categories", {{{"id", 0}, {"name", "unused"}}, {{"id", 1}, {"name", name_}}}}};
    for (int i = 0; i < count; ++i) {
      add_image(images / fmt::format("{}.png", i));
      coco["images"].push_back({{"id", i}, {"file_name", fmt::format("{}.png", i)}});
      coco["annotations"].push_back({{"image_id", i}, {"category_id", 1}, {"bbox", {10, 10, 20, 20}}});
      coco["annotations"].back().update(object);
    }
    folder_.write(file, coco.dump());
    return coco;
  }

  void add_voc(const fs::path& annotations, const fs::path& images, const std::string& stem, const std::string& name) {
    add_image(images / (stem + ".jpg"));
    folder_.write(annotations / (stem + ".xml"), "<annotation>" + xml_object(name) + "</annotation>");
  }

  Config init(const fs::path& data, const std::string& setting = "device=cpu") const {
    for (const char* file : {"c.yaml", "c.train.txt", "c.val.txt"}) fs::remove(folder_ / file);
    cairn({"init", data, "--out", "c.yaml", "--set", setting});
    return load_config(folder_ / "c.yaml");
  }

  // The arguments of a check of a tiny model. `data` is a YAML mapping.
  std::vector<std::string> check_of(const std::string& data, const std::string& setting = "model.mask=null") const {
    folder_.write("tiny.yaml", TinyModel::kYaml);
    return {"check",
            "tiny.yaml",
            "--threads=1",
            "--set=device=cpu",
            "--set=data.classes=null",
            "--set=data=" + data,
            "--set=" + setting,
            "--json"};
  }

  std::string name_ = "cat";
  int images_ = 0;
};

using InitCommand = UsersFolder;
using CheckCommand = UsersFolder;
using Limits = UsersFolder;

TEST_F(InitCommand, PairsEachSplitWithItsOwnImages) {
  struct Layout {
    std::string train, train_images, val, val_images;
  };
  int number = 0;
  for (const Layout& layout : std::vector<Layout>{
           {"train/_annotations.coco.json", "train", "valid/_annotations.coco.json", "valid"},
           {"annotations/instances_train2017.json", "train2017", "annotations/instances_val2017.json", "val2017"},
           {"valves/Train.json", "valves/images/Train", "valves/Test.json", "valves/images/Test"},
           {"train/labels.json", "train/data", "validation/labels.json", "validation/data"},
           {"train_val.json", "images", "test/result.json", "test/images"}}) {
    const fs::path root = folder_ / std::to_string(++number);
    add_coco(root / layout.train, root / layout.train_images, 3);
    add_coco(root / layout.val, root / layout.val_images, 2);
    fs::copy(root / layout.train, (root / layout.train).replace_filename("person_keypoints_train.json"));
    write_file(root / "settings.json", "{// not JSON");
    const DataOptions data = init(root).data;
    ASSERT_TRUE(data.train.size() == 1 && data.val.size() == 1) << layout.train;
    EXPECT_EQ(data.train[0].annotations, root / layout.train);
    EXPECT_EQ(data.train[0].images, root / layout.train_images);
    EXPECT_EQ(data.val[0].annotations, root / layout.val);
    EXPECT_EQ(data.val[0].images, root / layout.val_images);
    EXPECT_THAT(data.classes, ElementsAre("cat"));
  }
}

TEST_F(InitCommand, TakesVocsListsAndNotItsMasksForImages) {
  for (const char* stem : {"a", "b", "c"}) {
    add_voc("d/VOC2007/Annotations", "d/VOC2007/JPEGImages", stem, "cat");
    add_image(fmt::format("d/VOC2007/ClassMasks/{}.png", stem));
  }
  for (const auto& [list, text] : std::map<std::string, std::string>{
           {"cat_trainval", "a 1"}, {"trainval", "a\nb"}, {"val", "b"}, {"test", "c"}, {"train", "\n"}}) {
    folder_.write("d/VOC2007/ImageSets/Main/" + list + ".txt", text);
  }
  const DataOptions data = init("d").data;
  EXPECT_EQ(data.train.at(0).list.filename(), "trainval.txt");
  EXPECT_EQ(data.val.at(0).list.filename(), "test.txt");
  EXPECT_EQ(data.train.at(0).images.filename(), "JPEGImages");
}

TEST_F(InitCommand, HoldsOutWholePhotographsAndLeavesEveryClassToTraining) {
  for (int photo = 0; photo < 10; ++photo) {
    const std::string place = photo % 2 == 0 ? "d/even" : "d/odd";
    for (const char* copy : {"a", "b"}) {
      add_voc(place, place, fmt::format("{}_jpg.rf.{}", photo, copy), photo < 6 ? std::to_string(photo) : "common");
    }
  }
  const DataOptions data = init("d").data;
  const Dataset train = load_dataset(data.train);
  const Dataset val = load_dataset(data.val);
  EXPECT_EQ(train.images.size() + val.images.size(), 20);
  EXPECT_THAT(count_by_class(train), AllOf(testing::SizeIs(7), testing::Each(testing::Gt(0))));
  std::map<char, int> copies;
  for (const ImageRecord& record : val.images) ++copies[record.id.text[0]];
  EXPECT_THAT(copies, AllOf(testing::SizeIs(2), testing::Each(testing::Pair(testing::_, 2))));
}

TEST_F(InitCommand, PairsAnnotationsWithTheFolderThatTheyNameOrRefusesToGuess) {
  for (const char* day : {"day1", "day2", "day3"}) {
    for (const char* set : {"voc", "stated", "coco", "unknown"})
      add_coco("spare.json", fs::path(set) / "images" / day, 2);
  }
  folder_.write("voc/Annotations/Day2/0.xml", "<annotation>" + xml_object("cat") + "</annotation>");
  folder_.write("stated/Annotations/0.xml", "<annotation><folder>day2</folder>" + xml_object("cat") + "</annotation>");
  fs::copy(folder_ / "spare.json", folder_ / "coco/instances_day2.json");
  for (const char* set : {"voc", "stated", "coco"})
    EXPECT_EQ(init(set).data.train.at(0).images.filename(), "day2") << set;
  fs::copy(folder_ / "spare.json", folder_ / "unknown/labels.json");
  EXPECT_THAT(cairn({"init", "unknown", "--out", "u.yaml"}, 2).err,
              AllOf(HasSubstr("images/day1 or"), HasSubstr("--set")));
  const DataOptions data = init("unknown", "data.train={annotations: labels.json, images: images/day3}").data;
  EXPECT_EQ(data.val.at(0).images.filename(), "day3");
}

TEST_F(InitCommand, FindsImagesThatAreSpreadOverSubfolders) {
  for (const std::string stem : {"a", "b", "c", "d"})
    add_voc("d/xml", stem < "c" ? "d/images/x" : "d/images/y", stem, "cat");
  const Data data = load_data(init("d").data);
  EXPECT_EQ(data.train.images.size() + data.val->images.size(), 4);
}

TEST_F(InitCommand, WritesEveryKeyThatIsSet) {
  add_coco("d/a.json", "d/images", 5);
  const std::string usual = (init("d"), read_file(folder_ / "c.yaml"));
  // Every key gets a value that differs from init's: the first of these that it takes.
  const std::vector<std::string> values = {
      "true", "0.25", "0.375", "2",     "3",     "96",     "[0.5, 0.75]", "[1, 2, 3]", "[1, 2, 3, 4, 5]", "34",
      "cuda", "bf16", "bgr",   "group", "adamw", "cosine", "mask.AP",     "[[a, b]]",  "[a, b]",          "{}"};
  int tried = 0;
  for (const std::string& key : key_names()) {
    if (key == "base" || key == "model.weights" || key == "data.classes" || key.starts_with("data.train") ||
        key.starts_with("data.val"))
      continue;
    SCOPED_TRACE(key);
    const auto differs = [&](const std::string& value) {
      try {
        return !differences(parse_config(usual, folder_ / "c.yaml"),
                            parse_config(usual, folder_ / "c.yaml", {fmt::format("{}={}", key, value)}))
                    .empty();
      } catch (const InputError&) {
        return false;
      }
    };
    const auto value = std::ranges::find_if(values, differs);
    if (value == values.end() && key == "model.backbone.type") continue;  // this build has one
    ASSERT_NE(value, values.end());
    const bool is_path = key == "data.root" || key.ends_with("weights");
    const std::string setting = key + "=" + (is_path ? "/elsewhere" : *value);
    const Config written = init("d", setting);
    EXPECT_EQ(to_yaml(written), to_yaml(load_config(folder_ / "c.yaml", {setting})));
    ++tried;
  }
  EXPECT_GT(tried, 60);
  EXPECT_THAT(read_file(folder_ / "c.yaml"), HasSubstr("# the paths below start here"));
}

TEST_F(InitCommand, LetsItsOtherChoicesFollowWhatIsSet) {
  add_coco("d/a.json", "d/images", 5);
  add_coco("v.json", "v", 2);
  EXPECT_THAT(init("d", "model.backbone.depth=34").backbone_weights, HasSubstr("resnet34"));
  EXPECT_LE(init("d", "solver={iterations: 40}").validate.every, 10);
  EXPECT_THAT(init("d", "data.classes=[dog, cat]").data.classes, ElementsAre("dog", "cat"));
  EXPECT_TRUE(init("d", "data.val=null").data.train.at(0).list.empty());
  const DataOptions data = init("d", "data.val={annotations: ../v.json, images: ../v}").data;
  EXPECT_EQ(data.val.at(0).annotations, folder_ / "v.json");
  EXPECT_EQ(load_data(data).train.images.size(), 5);
  folder_.write("d/some.txt", "0\n1\n2\n3");
  const Data listed = load_data(init("d", "data.train.list=some.txt").data);
  EXPECT_EQ(listed.train.images.size() + listed.val->images.size(), 4);
}

TEST_F(InitCommand, ANewRunTakesAddedImagesAndAResumedOneKeepsItsOwn) {
  json coco = add_coco("d/a.json", "d/images", 10);
  init("d");
  folder_.write("tiny.yaml", TinyModel::kYaml);
  const YAML::Node sources = YAML::LoadFile(folder_ / "c.yaml")["data"];
  const auto train = [&](const std::string& run, int iterations) {
    return cairn({"train", "tiny.yaml", "--out", run, "--threads=1", "--set=device=cpu", "--set=model.mask=null",
                  "--set=data=" + YAML::Dump(sources),
                  fmt::format("--set=solver={{iterations: {}, warmup: 0, decay_at: []}}", iterations)})
        .err;
  };
  train("whole", 2);
  train("resumed", 1);

  // A new export, in another order and with other ids.
  coco = add_coco("d/a.json", "spare", 20);
  for (int i = 10; i < 20; ++i) fs::copy(folder_ / fmt::format("spare/{}.png", i), folder_ / "d/images");
  std::ranges::reverse(coco["images"]);
  for (json& image : coco["images"]) image["id"] = 19 - image["id"].get<int>();
  folder_.write("d/a.json", coco.dump());
  EXPECT_THAT(cairn({"resume", "resumed", "--set=solver.iterations=2"}).err,
              HasSubstr("10 images such as 10.png: a run keeps"));
  EXPECT_EQ(TensorFile(folder_ / "resumed/model.safetensors").floats("roi_heads.box_predictor.cls_score.weight"),
            TensorFile(folder_ / "whole/model.safetensors").floats("roi_heads.box_predictor.cls_score.weight"));
  const Data data = load_data(load_config(folder_ / "c.yaml").data);
  EXPECT_EQ(data.train.images.size() + data.val->images.size(), 20);
  EXPECT_THAT(train("new", 1), HasSubstr(fmt::format("Training on {} images", data.train.images.size())));
}

TEST_F(InitCommand, NamesSlipsAsCheckDoes) {
  for (int i = 0; i < 6; ++i) add_voc("d", "d", std::to_string(i), i < 3 ? "red cell" : "Red_cell");
  add_image("d/new.jpg");
  const std::vector<std::string> warnings = json::parse(cairn({"init", "d", "--out=c.yaml", "--json"}).out)["warnings"];
  EXPECT_THAT(warnings, testing::IsSupersetOf({HasSubstr("in case or spacing"), HasSubstr("new.jpg")}));
  const std::string checked = cairn({"check", "c.yaml"}).out;
  for (const std::string& warning : warnings) EXPECT_THAT(checked, HasSubstr(warning));
}

TEST_F(InitCommand, KeepsNamesAsTextInTheConfigAndInTheCommand) {
  name_ = "null\n- \"a\": #{} \\ é";
  add_coco("~/it's: $(x) #1/~a.json", "~/it's: $(x) #1/[images]", 5);
  const std::string config = "-it's $(touch x).yaml";
  const json result = json::parse(cairn({"init", "~/it's: $(x) #1", "--out=" + config, "--json"}).out);
  const DataOptions data = load_config(folder_ / config).data;
  EXPECT_THAT(data.classes, ElementsAre(name_));
  EXPECT_EQ(load_dataset(data.train).images.size(), result["train_images"]);
  EXPECT_THAT(result["next"],
              testing::EndsWith(R"x( train './-it'\''s $(touch x).yaml' --out 'runs/-it'\''s $(touch x)')x"));
}

TEST_F(InitCommand, FitsTheModelToTheMasksTheMachineAndGivenWeights) {
  add_coco("boxes/a.json", "boxes", 2, {{"segmentation", {{10, 10, 30, 10, 30, 30, 10, 30}}}});
  add_coco("masks/a.json", "masks", 2, {{"segmentation", {{10, 10, 30, 10, 30, 30}}}});
  EXPECT_FALSE(has_head(init("boxes"), "mask"));
  EXPECT_EQ(shown(init("boxes"), "model.backbone.depth"), "18");
  EXPECT_TRUE(has_head(init("masks"), "mask"));
  EXPECT_EQ(shown(init("masks", "device=cuda"), "model.backbone.depth"), "50");

  const TinyModel model({"input.order=bgr", "input.std=[1, 1, 1]"});
  save_model(folder_ / "m.safetensors", model.weights, model.config);
  init("boxes", "model.weights=m.safetensors");
  EXPECT_THAT(cairn({"check", "c.yaml"}).err,
              AllOf(HasSubstr("starting fresh: cat"), HasSubstr("mask head of model.weights is not used")));
}

TEST_F(InitCommand, WritesNothingWhereItWouldOverwriteOrHaveToGuess) {
  const auto refusal = [&] {
    const Outcome outcome = cairn({"init", "d", "--out", "c.yaml"}, 2);
    EXPECT_FALSE(fs::exists(folder_ / "c.train.txt"));
    return outcome.err;
  };
  folder_.write("d/labels/0.txt", "0 0.5 0.5 0.2 0.2");
  EXPECT_THAT(refusal(), HasSubstr("no labels in a format that is read"));
  const std::string coco = add_coco("d/a.json", "d/images", 5).dump();
  folder_.write("d/b.json", coco.substr(0, coco.size() - 9));
  EXPECT_THAT(refusal(), HasSubstr("b.json: the JSON is empty or cut short"));
  folder_.write("d/b.json", coco);
  EXPECT_THAT(refusal(), HasSubstr("b.json both annotate"));
  fs::remove(folder_ / "d/b.json");
  for (const char* file : {"c.val.txt", "c.yaml"}) {
    folder_.write(file, "mine");
    EXPECT_THAT(refusal(), HasSubstr(std::string(file) + " exists"));
    EXPECT_EQ(read_file(folder_ / file), "mine");
  }
}

TEST_F(InitCommand, ReadsRealExportsAsTheyAre) {
  CAIRN_REQUIRE_DATA();
  for (const auto& [set, train, val, masks] :
       std::vector<std::tuple<std::string, int, int, bool>>{{"bccd", 205, 87, false},
                                                            {"voc2012_100", 81, 19, false},
                                                            {"coco2017_100", 50, 50, true},
                                                            {"fruits_nuts", 13, 5, true},
                                                            {"exports/vott", 4, 2, false},
                                                            {"exports/roboflow", 14, 6, false}}) {
    SCOPED_TRACE(set);
    const Config config = init(data_path(set));
    EXPECT_EQ(has_head(config, "mask"), masks);
    EXPECT_EQ(load_dataset(config.data.train).images.size(), train);
    EXPECT_EQ(load_dataset(config.data.val).images.size(), val);
  }
}

TEST_F(CheckCommand, ReportsThePublishedCounts) {
  CAIRN_REQUIRE_DATA();
  struct Set {
    std::string annotations, images, list;
    int image_count, objects, dropped;
  };
  for (const Set& set : std::vector<Set>{
           {"bccd/Annotations", "bccd/JPEGImages", "null", 364, 4888, 2},
           {"voc2012_100/Annotations", "voc2012_100/JPEGImages", "voc2012_100/ImageSets/Main/trainval.txt", 100, 273,
            0},
           {"coco2017_100/annotations/instances_train2017.json", "coco2017_100/train2017", "null", 50, 470, 0},
           {"coco2017_100/annotations/instances_val2017.json", "coco2017_100/val2017", "null", 50, 382, 0},
           {"fruits_nuts/trainval.json", "fruits_nuts/images", "null", 18, 165, 0},
           {"exports/vott/Annotations", "exports/vott/JPEGImages", "null", 6, 6, 0},
           {"exports/roboflow/_annotations.coco.json", "exports/roboflow", "null", 20, 28, 0},
           {"exports/voc2coco/bccd_val_cocoformat.json", "bccd/JPEGImages", "null", 87, 1138, 0},
           {"exports/cvat/instances_default.json", "voc2012_100/JPEGImages", "null", 100, 273, 0}}) {
    SCOPED_TRACE(set.annotations);
    const std::string data = fmt::format("{{root: {}, train: {{annotations: {}, images: {}, list: {}}}}}",
                                         json(data_path("").string()).dump(), set.annotations, set.images, set.list);
    const json train = json::parse(cairn(check_of(data)).out)["train"];
    EXPECT_EQ(train["images"], set.image_count);
    EXPECT_EQ(train["objects"], set.objects);
    EXPECT_EQ(train["dropped"], set.dropped);
    EXPECT_EQ(train["problems"].size(), set.dropped);
  }
}

constexpr const char* kBothSplits = "{train: {annotations: t.json, images: t}, val: {annotations: v.json, images: v}}";

TEST_F(CheckCommand, CountsAsAnnotatedAndWarnsAsTrainDoes) {
  json train = add_coco("t.json", "t", 2);
  for (int i = 0; i < 6; ++i)
    train["annotations"].push_back({{"image_id", 0}, {"category_id", 1}, {"bbox", {i, 1, 2, 2}}});
  train["annotations"].push_back({{"id", 77}, {"image_id", 1}, {"category_id", 1}, {"bbox", {5, 5, 0, 9}}});
  folder_.write("t.json", train.dump());
  name_ = "dog";
  add_coco("v.json", "v", 3);
  fs::copy(folder_ / "t/1.png", folder_ / "v/2.png", fs::copy_options::overwrite_existing);

  std::vector<std::string> arguments = check_of(kBothSplits);
  const json found = json::parse(cairn(arguments).out);
  EXPECT_EQ(found["train"]["per_class"], json({{"cat", 9}, {"unused", 0}}));
  EXPECT_EQ(found["train"]["dropped"], 1);
  EXPECT_EQ(found["train"]["problems"][0]["object"], "annotation 77 of 1.png");
  EXPECT_EQ(found["val"]["per_class"]["dog"], 3);
  EXPECT_EQ(found["val"]["dropped"], 3);
  EXPECT_EQ(found["val"]["problems"].back()["file"], (folder_ / "v/2.png").string());
  EXPECT_EQ(found["anchors"]["nearest"], json({0, 0, 2, 0, 0}));
  const std::vector<std::string> warnings = found["warnings"];
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("6 of 8 objects are too small"), HasSubstr("classes: unused"),
                                    HasSubstr("only data.val has these classes: dog"),
                                    HasSubstr("data.val has no object of these classes: cat"),
                                    HasSubstr("an image has 7 objects"), HasSubstr("1 of the 3 images")));

  arguments[0] = "train";
  arguments.insert(arguments.end(), {"--out=run", "--set=solver.iterations=1"});
  const std::string log = cairn(arguments).err;
  for (const std::string& warning : warnings) EXPECT_THAT(log, HasSubstr(warning));
  EXPECT_THAT(log, HasSubstr(fmt::format("in {} MiB", found["memory_bytes"].get<std::size_t>() >> 20)));
}

TEST_F(CheckCommand, ListsTheMistakesOfTheConfigAndOfBothSplitsTogether) {
  json train = add_coco("t.json", "t", 4);
  train["annotations"][0]["bbox"][2] = 0;
  train["annotations"][1]["category_id"] = 8;
  folder_.write("t.json", train.dump());
  fs::remove(folder_ / "t/3.png");
  folder_.write("v.json", "{");
  EXPECT_THAT(cairn(check_of(kBothSplits, "model.backbone.freeze=2"), 2).err,
              AllOf(HasSubstr("would freeze random weights"), HasSubstr("3.png is missing"), HasSubstr("category 8"),
                    HasSubstr("no width"), HasSubstr("v.json: ")));
}

TEST_F(CheckCommand, RefusesLabelsThatTeachNothingAsTrainDoes) {
  const auto refusal = [&](const json& object, const std::string& setting) {
    add_coco("t.json", "t", 4, object);
    std::vector<std::string> arguments = check_of("{train: {annotations: t.json, images: t}}", setting);
    const std::string checked = cairn(arguments, 2).err;
    arguments[0] = "train";
    arguments.emplace_back("--out=run");
    EXPECT_THAT(cairn(arguments, 2).err, HasSubstr(checked));
    return checked;
  };
  EXPECT_THAT(refusal({{"iscrowd", 1}}, "model.mask=null"), HasSubstr("4 objects are crowds"));
  EXPECT_THAT(refusal({{"segmentation", {{0.2, 0.3, 0.5, 0.3, 0.5, 0.7}}}}, "model.mask={}"), HasSubstr("fractions"));
  EXPECT_THAT(cairn(check_of("{train: {annotations: t.json, images: t}}")).out, HasSubstr("fractions"));
}

TEST_F(CheckCommand, NamesTheCausesOfTheSharedCasesAsScoreDoes) {
  CAIRN_REQUIRE_DATA();
  for (const auto& [name, cause] : std::map<std::string, std::string>{{"impossible_area", "area"},
                                                                      {"ignore_flag", "ignore"},
                                                                      {"shifted_class_ids", "shifted"},
                                                                      {"box_contradicts_polygon", "from the bottom"},
                                                                      {"exif_half_turn", "EXIF"},
                                                                      {"all_crowds", "iscrowd"}}) {
    const fs::path root = data_path("cases") / name;
    const json found = json::parse(cairn({"check", root / "config.yaml", "--json", "--set=model.mask=null"}).out);
    EXPECT_THAT(found["warnings"].get<std::vector<std::string>>(), ElementsAre(HasSubstr(cause))) << name;
    if (!fs::exists(root / "detections.json")) continue;
    EXPECT_THAT(cairn({"score", root / "labels.json", root / "detections.json"}).err, HasSubstr(cause));
  }
  EXPECT_EQ(init(data_path("cases/init_wrong_folder")).data.train.at(0).images.filename(), "day2");
}

TEST_F(CheckCommand, TriesHubWeightsOnceTheyAreCached) {
  const ScopedVariable cache("XDG_CACHE_HOME", folder_.path());
  add_coco("t.json", "t", 2);
  const auto check =
      check_of("{train: {annotations: t.json, images: t}}", "model={mask: null, backbone: {weights: 'hf://a/b'}}");
  EXPECT_THAT(cairn(check).err, HasSubstr("hf://a/b is not downloaded yet"));
  write_tensors(folder_ / "cairn/hub/a/b/model.safetensors", {});
  EXPECT_THAT(cairn(check, 2).err, HasSubstr("conv1.weight is missing"));
}

TEST_F(CheckCommand, DrawsSamplesAsTrainingSeesThem) {
  add_coco("t.json", "t", 1, {{"bbox", {2, 16, 20, 20}}, {"segmentation", {{2, 16, 22, 16, 22, 36, 2, 36}}}});
  write_image(folder_ / "t/0.png", make_image({60, 40}, [](int, int, int channel) { return channel == 2 ? 200 : 0; }));
  std::vector<std::string> arguments = check_of("{train: {annotations: t.json, images: t}}", "input.flip=1");
  arguments.emplace_back("--draw=samples");
  cairn(arguments);
  const std::vector<fs::path> samples = list_images({folder_ / "samples"});
  ASSERT_EQ(samples.size(), 16);
  const Image picture = read_image(samples[0], ChannelOrder::rgb);
  const auto at = [&](int x, int y) {
    const auto [width, height] = picture.size;
    const std::uint8_t* pixel = picture.pixels.get() + 3 * (y * height / 40 * width + x * width / 60);
    return std::array<int, 3>{pixel[0], pixel[1], pixel[2]};
  };
  EXPECT_THAT(at(12, 26), ElementsAre(testing::Gt(190), testing::Lt(10), testing::Lt(10)));
  EXPECT_THAT(at(48, 26), testing::Each(testing::Gt(20))) << "the mirrored mask is tinted";
}

TEST_F(Limits, InputPastEachIsRefusedInLittleTimeAndMemory) {
  const auto refusal = [&](const std::string& source, const std::string& setting = "model.mask=null") {
    Process process(check_of("{train: {images: ., " + source + "}}", setting), folder_.path());
    const rlimit memory{600 << 20, 600 << 20};
    const rlimit seconds{10, 10};
    EXPECT_EQ(prlimit(process.pid(), RLIMIT_DATA, &memory, nullptr), 0);
    EXPECT_EQ(prlimit(process.pid(), RLIMIT_CPU, &seconds, nullptr), 0);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 2) << outcome.err;
    return outcome.err;
  };
  const auto grow = [&](const char* file, std::int64_t limit) { fs::resize_file(folder_.write(file, ""), limit + 1); };
  const json sound = add_coco("sound.json", ".", 1);
  const auto changed = [&](const char* pointer, const json& value, const std::string& setting = "model.mask=null") {
    json coco = sound;
    coco[json::json_pointer(pointer)] = value;
    folder_.write("changed.json", coco.dump());
    return refusal("annotations: changed.json", setting);
  };

  grow("big.json", std::int64_t{16} << 30);
  EXPECT_THAT(refusal("annotations: big.json"), HasSubstr("limit of 16384 MiB"));
  folder_.write("deep.json", repeated("[", 1'000'000));
  EXPECT_THAT(refusal("annotations: deep.json"), HasSubstr("deeper than the limit of 100"));
  folder_.write("item.json", R"({"categories": [")" + std::string(64 << 20, 'a') + "\"]}");
  EXPECT_THAT(refusal("annotations: item.json"), HasSubstr("item is larger than the limit of 64 MiB"));
  grow("big.txt", 1 << 30);
  EXPECT_THAT(refusal("annotations: sound.json, list: big.txt"), HasSubstr("limit of 1024 MiB"));
  grow("voc/0.xml", 64 << 20);
  EXPECT_THAT(refusal("annotations: voc"), HasSubstr("limit of 64 MiB"));
  folder_.write("voc/0.xml", "<annotation>" + repeated(xml_object("a"), 50'001) + "</annotation>");
  EXPECT_THAT(refusal("annotations: voc"), HasSubstr("limit of 50000 objects"));

  EXPECT_THAT(changed("/images/0/file_name", repeated("a/", 100'000)), HasSubstr("limit of 4096 bytes"));
  EXPECT_THAT(changed("/annotations/0/bbox/0", 1'000'001), HasSubstr("limit of 1000000"));
  EXPECT_THAT(changed("/annotations/0/segmentation", std::vector(200'002, 1)), HasSubstr("limit of 100000 points"));
  EXPECT_THAT(changed("/annotations/0/segmentation", std::vector(200'000, 1), "solver.batch=2048"),
              HasSubstr("limit of 134217728 outline points"));

  grow("big.png", 1 << 30);
  EXPECT_THAT(changed("/images/0/file_name", "big.png"), HasSubstr("limit of 1024 MiB"));
  const std::string png = read_file(folder_ / "0.png");
  for (const std::string_view size :
       {std::string_view("\0\1\0\0\0\0\0\1", 8), std::string_view("\0\0\x80\1\0\0\x80\0", 8)}) {
    folder_.write("big.png", std::string(png).replace(16, 8, size));
    EXPECT_THAT(changed("/images/0/file_name", "big.png"), HasSubstr("limit of 65535 pixels a side"));
  }
  folder_.write("big.ppm", "P6 40000 40000 255 ");
  EXPECT_THAT(changed("/images/0/file_name", "big.ppm"), HasSubstr("big.ppm"));

  fs::resize_file(folder_.write("big.safetensors", {"\0\0\0\0\1\0\0\0", 8}), std::int64_t{5} << 30);
  EXPECT_THAT(refusal("annotations: sound.json", "model={mask: null, weights: big.safetensors}"),
              HasSubstr("not a safetensors file"));
}

}  // namespace
}  // namespace cairn::test
