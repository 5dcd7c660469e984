// What a resume may change.

#include <map>

#include "tests/support/training.h"
#include "tools/config/keys.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using Values = std::map<std::string, std::string>;

// Another value for every key, by what must become of it.
const Values kHarmless{{"data.root", "moved"},
                       {"data.train", "{annotations: data.json, images: ., list: all.txt}"},
                       {"data.train.annotations", "copy.json"},
                       {"data.train.images", ".."},
                       {"data.train.list", "all.txt"},
                       {"data.train.other_list", "all.txt"},
                       {"data.train.names", "all.txt"},
                       {"checkpoint.every", "1"},
                       {"checkpoint.keep", "1"},
                       {"watchdog.seconds", "200"},
                       {"watchdog.restarts", "0"}};
const Values kApplied{{"seed", "1"},
                      {"device", "auto"},
                      {"data.skip_empty", "true"},
                      {"input.short_side", "[56]"},
                      {"input.flip", "0.25"},
                      {"input.vertical_flip", "0.25"},
                      {"input.turn", "0.25"},
                      {"input.colour_jitter", "0.25"},
                      {"input.scale_jitter", "[0.75, 1]"},
                      {"model.rpn.samples", "16"},
                      {"model.rpn.positive_fraction", "0.25"},
                      {"model.rpn.pre_nms", "30"},
                      {"model.rpn.post_nms", "15"},
                      {"model.box.stage_ious", "[0.4, 0.5, 0.6]"},
                      {"model.box.samples", "8"},
                      {"model.box.positive_fraction", "0.5"},
                      {"model.box.smooth_l1", "1"},
                      {"solver.batch", "4"},
                      {"solver.accumulate", "2"},
                      {"solver.epochs", "1"},
                      {"solver.iterations", "3"},
                      {"solver.lr", "0.001"},
                      {"solver.momentum", "0.8"},
                      {"solver.beta2", "0.99"},
                      {"solver.weight_decay", "0.001"},
                      {"solver.clip_norm", "1"},
                      {"solver.schedule", "cosine"},
                      {"solver.warmup", "1"},
                      {"solver.decay_at", "[2]"},
                      {"validate.every", "3"},
                      {"validate.patience", "5"}};
const Values kRescored{{"precision", "bf16"},
                       {"data.val", "{annotations: data.json, images: .}"},
                       {"data.val.annotations", "moved/copy.json"},
                       {"data.val.images", "."},
                       {"data.val.list", "moved/all.txt"},
                       {"data.val.other_list", "moved/all.txt"},
                       {"data.val.names", "moved/all.txt"},
                       {"input.test_short_side", "56"},
                       {"input.max_side", "90"},
                       {"input.pad_to", "64"},
                       {"model.rpn.test_pre_nms", "15"},
                       {"model.rpn.test_post_nms", "8"},
                       {"model.detections.min_score", "0.01"},
                       {"model.detections.nms", "0.4"},
                       {"model.detections.limit", "4"},
                       {"validate.metric", "mask.AP"}};
const Values kRefused{{"data.classes", "[b, a]"},
                      {"input.range", "[0, 4095]"},
                      {"model.weights", "run/model.safetensors"},
                      {"model.backbone.depth", "34"},
                      {"model.backbone.norm", "frozen_bn"},
                      {"model.backbone.freeze", "1"},
                      {"model.backbone.weights", "run/model.safetensors"},
                      {"model.fpn.channels", "32"},
                      {"model.rpn.anchor_sizes", "[8, 24, 32, 48, 64]"},
                      {"model.rpn.aspect_ratios", "[0.25, 1, 4]"},
                      {"model.box.hidden", "32"},
                      {"model.box.legacy_align", "true"},
                      {"model.mask", "null"},
                      {"model.mask.convs", "2"},
                      {"model.mask.channels", "16"},
                      {"model.densepose", "null"},
                      {"model.densepose.convs", "2"},
                      {"model.densepose.channels", "16"},
                      {"solver.optimizer", "adamw"}};
const Values kMisread{{"input.order", "bgr"},
                      {"input.mean", "[1, 2, 3]"},
                      {"input.std", "[1, 1, 1]"},
                      {"model.backbone.stride_in_1x1", "true"}};

class ResumeRules : public TrainingTest {
 protected:
  ResumeRules() {
    coco_ = json::parse(read_file(folder_ / "data.json"));
    for (json& item : coco_["annotations"]) {
      item.update(json::parse(R"({"dp_x": [30], "dp_y": [60], "dp_I": [1], "dp_U": [0.2], "dp_V": [0.5],
          "dp_masks": [{"size": [256, 256], "counts": [1000, 60000, 4536]}]})"));
    }
    for (const char* file : {"data.json", "moved/copy.json"}) folder_.write(file, coco_.dump());
    folder_.write("moved/all.txt", "0\n1\n2\n3\n4\n5\n6\n7\n");
  }

  static Arguments iterations(int count) { return settings({fmt::format("solver.iterations={}", count)}); }

  Outcome resume(const Values& values, int status = 0) const {
    Arguments command{"resume", "run"};
    for (const auto& [key, value] : values) command.append_range(settings({fmt::format("{}={}", key, value)}));
    return cairn(command, status);
  }

  std::map<fs::path, fs::file_time_type> run_files() const {
    std::map<fs::path, fs::file_time_type> files;
    for (const auto& entry : fs::recursive_directory_iterator(folder_ / "run")) {
      if (entry.is_regular_file()) files[entry.path()] = entry.last_write_time();
    }
    return files;
  }

  // A source is shown whole, and epochs as iterations.
  void expect_announced(const Values& values, const std::string& text) const {
    const std::string recorded = read_file(folder_ / "run/changes.jsonl");
    for (const auto& [key, value] : values) {
      if (key.starts_with("data.train.") || key.starts_with("data.val.") || key == "solver.epochs") continue;
      EXPECT_THAT(text, HasSubstr("\n  " + key + ": "));
      EXPECT_THAT(recorded, HasSubstr('"' + key + '"'));
    }
  }

  double rate(int iteration) const { return lines("run/metrics.jsonl").at(iteration - 1)["lr"]; }

  json coco_;
};

TEST_F(ResumeRules, EveryKeyHasOneThatIsTestedAndDocumented) {
  const std::string page = read_file(fs::path(CAIRN_SOURCE_DIR) / "docs/configuration.md");
  const auto row = [&](const char* title) {
    const std::size_t start = page.find(fmt::format("\n| {} |", title)) + 1;
    return page.substr(start, page.find('\n', start) - start);
  };
  std::vector<std::string> keys = key_names();
  std::erase(keys, "base");
  std::vector<std::string> tested{"model.backbone.type"};  // it has no other value
  for (const auto& [rule, values, title] :
       {std::tuple{OnResume::harmless, kHarmless, "Harmless"},
        {OnResume::applied, kApplied, ""},
        {OnResume::rescored, kRescored, "Takes effect, and the best model is scored again"},
        {OnResume::refused, kRefused, "Refused"},
        {OnResume::misread, kMisread, "Refused, in fine-tuning too"}}) {
    for (const auto& [key, value] : values) {
      tested.push_back(key);
      EXPECT_EQ(on_resume(key), rule) << key;
    }
    for (const std::string& key : keys) {
      if (on_resume(key) != rule || rule == OnResume::applied) continue;
      const std::string parent = key.substr(0, key.rfind('.'));
      EXPECT_THAT(row(title), testing::AnyOf(HasSubstr('`' + key + '`'), HasSubstr('`' + parent + '`')));
    }
  }
  std::erase_if(keys,
                [](const std::string& key) { return key.starts_with("model.keypoints"); });  // tested with that head
  EXPECT_THAT(tested, testing::UnorderedElementsAreArray(keys));
}

TEST_F(ResumeRules, HarmlessKeysLeaveTheResultAsItIs) {
  train("whole", iterations(3));
  train("run", iterations(1));
  Values values = kHarmless;
  values["solver.iterations"] = "3";
  const std::string text = resume(values).err;
  const std::size_t start = text.find("leave the result as it is:");
  expect_announced(kHarmless, text.substr(start, text.find("Changed settings:") - start));
  EXPECT_TRUE(read_file(folder_ / "run/model.safetensors") == read_file(folder_ / "whole/model.safetensors"));
}

TEST_F(ResumeRules, AppliedKeysAreAnnouncedAndKept) {
  train("run", iterations(2) + settings({"validate.every=1"}));
  Values values = kApplied;
  values.insert(kRescored.begin(), kRescored.end());
  expect_announced(values, resume(values).err);
  EXPECT_NEAR(rate(3), 0.001 / 4, 1e-12);  // two thirds down the cosine
  EXPECT_THAT(resume({}).err, testing::Not(HasSubstr("Changed settings")));
}

TEST_F(ResumeRules, RefusedKeysLeaveTheRunAsItIs) {
  const Arguments job = iterations(1) + settings({"model.densepose={convs: 1, channels: 8}", "input.flip=0"});
  train("first", job);
  train("run", job + settings({"model.weights=first/model.safetensors"}));
  const auto before = run_files();
  for (const Values& values : {kRefused, kMisread}) {
    for (const auto& [key, value] : values) {
      EXPECT_THAT(resume({{key, value}}, 2).err, AllOf(HasSubstr("cannot resume"), HasSubstr("\n  " + key + ": ")));
    }
  }
  EXPECT_THAT(resume({{"model.box.stage_ious", "[0.5]"}}, 2).err, HasSubstr("the model's shape has changed"));
  EXPECT_EQ(run_files(), before);
}

TEST_F(ResumeRules, DerivedDecayPointsFollowTheLength) {
  const Arguments derived = settings({"solver.decay_at=null", "solver.warmup=0"});
  train("run", derived + settings({"solver.iterations=3"}));
  EXPECT_THAT(resume({{"solver.iterations", "6"}}).err,
              AllOf(HasSubstr("solver.decay_at: [2, 2] -> [4, 5]"), HasSubstr("rate is 0.002 at iteration 4")));
  EXPECT_EQ(rate(4), 0.002);

  std::string config = read_file(folder_ / "run/config.yaml");
  folder_.write("run/config.yaml", config.replace(config.find("iterations: 6"), 13, "iterations: 9"));
  EXPECT_THAT(resume({}).err, HasSubstr("solver.decay_at: [4, 5] -> [6, 8]"));
  EXPECT_THAT(resume({{"solver.epochs", "3"}}).err, HasSubstr("solver.decay_at: [6, 8] -> [8, 10]"));

  // Points that are given stay, in that resume and in later ones.
  EXPECT_THAT(resume({{"solver.iterations", "15"}, {"solver.decay_at", "[8, 10]"}}).err,
              HasSubstr("rate is 2e-05 at iteration 13"));
  EXPECT_THAT(resume({{"solver.iterations", "16"}}).err, testing::Not(HasSubstr("solver.decay_at")));
}

TEST_F(ResumeRules, AReplayHasTheRatesOfItsOwnTime) {
  train("run", settings({"solver.decay_at=null", "solver.warmup=0", "solver.iterations=4"}));
  resume({{"solver.iterations", "6"}, {"solver.lr", "0.001"}});
  for (const char* iteration : {"4", "6"}) {
    EXPECT_THAT(cairn({"replay", "run", "--iteration", iteration}).err, HasSubstr(", as recorded"));
  }
}

TEST_F(ResumeRules, AnEditedAnnotationNamesItsFileAndImage) {
  const auto voc = [&](int right) {
    folder_.write("voc/data-0.xml", fmt::format("<annotation><object><name>a</name><bndbox><xmin>2</xmin><ymin>2</ymin>"
                                                "<xmax>{}</xmax><ymax>30</ymax></bndbox></object></annotation>",
                                                right));
  };
  voc(30);
  train("run", settings({"data.train=[{annotations: data.json, images: .}, {annotations: voc, images: .}]",
                         "model.mask=null", "solver.iterations=1"}));
  voc(31);
  EXPECT_THAT(resume({}, 2).err, HasSubstr("/voc/data-0.xml: data-0.png differs"));

  voc(30);
  coco_["annotations"][2]["bbox"][2] = 23;
  coco_["images"][7]["file_name"] = "other.png";
  fs::rename(folder_ / "data-7.png", folder_ / "other.png");
  folder_.write("data.json", coco_.dump());
  const std::string text = resume({}, 2).err;
  EXPECT_THAT(text, AllOf(HasSubstr("/data.json: data-1.png differs"), HasSubstr("data-7.png is gone")));
  EXPECT_EQ(occurrences(text, ".png"), 2);  // a run does not take other.png, which is new
}

}  // namespace
}  // namespace cairn::test
