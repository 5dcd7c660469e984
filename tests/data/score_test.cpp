#include "data/score/score.h"

#include <nlohmann/json.hpp>

#include "data/formats/results.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

void expect_figures(const ScoreSet& scores, const std::array<double, 12>& pycocotools) {
  for (std::size_t i = 0; i < pycocotools.size(); ++i) {
    EXPECT_NEAR(scores.figures[i].value_or(-1), pycocotools[i], 1e-8) << kCocoFigures[i];
  }
}

// Two images of 20x10 pixels with the same file name, and a class without objects.
Dataset small_truth() {
  const Object cat{.box = {1, 1, 9, 9}, .area = 64, .mask = Rle{{20, 10}, {10, 20, 170}}};
  return {.classes = {"a \"cat\"", "dog"},
          .category_ids = {{{"0", true}}, {{"d"}}},
          .images = {{"x/a.jpg", {20, 10}, {"0", true}, {cat}}, {"y/a.jpg", {20, 10}, {"b"}, {}}},
          .has_masks = true};
}

TEST(Score, EqualsPycocotoolsOnCocosExample) {
  CAIRN_REQUIRE_DATA();
  const Dataset truth = load_dataset({{data_path("coco_scoring/instances_val2014_100.json")}});
  const auto found = [&](const char* name) { return read_detections(data_path("coco_scoring") / name, truth); };
  const Scores boxes = score(truth, found("instances_val2014_fakebbox100_results.json"));
  EXPECT_FALSE(boxes.voc);
  expect_figures(boxes.sets[0], {0.504580699, 0.696972725, 0.572981667, 0.585625721, 0.519399695, 0.501397899,
                                 0.386812780, 0.593679576, 0.595352983, 0.639810963, 0.566420598, 0.564290598});
  expect_figures(score_as_coco(truth, found("instances_val2014_fakesegm100_results.json"), {.masks = true}),
                 {0.319545276, 0.562288397, 0.298926534, 0.387374032, 0.310182724, 0.326933907, 0.268229723,
                  0.415448681, 0.416839499, 0.469449862, 0.376759227, 0.381471510});
}

// Scores tie, IoUs fall on thresholds and areas on the bounds of their ranges. There are crowds, and ids out of order.
TEST(Score, BreaksTiesAsPycocotools) {
  Dice dice;
  Dataset truth{.classes = {"0", "1", "2"}};
  std::vector<Detection> found;
  for (int image = 0; image < 40; ++image) {
    truth.images.push_back({.id = {std::to_string(image * 17 % 40), true}});
    for (int objects = dice(12); objects > 0; --objects) {
      const double x = dice(400) / 10.0;
      const double y = dice(400) / 10.0;
      const double width = 16 * (1 + dice(8));
      const double height = 16 * (1 + dice(8));
      const int label = dice(3);
      truth.images[image].objects.push_back({{x, y, x + width, y + height}, width * height, {}, label, dice(8) == 0});
      for (int detections = dice(4); detections > 0; --detections) {
        const Rect box{x, y, x + (width + 4 * dice(5)), y + (height - 4 * dice(3))};
        found.push_back({image, label, dice(10) / 10.0, box});
      }
    }
  }
  expect_figures(score(truth, found).sets[0],
                 {0.430407201, 0.655310966, 0.484810891, 0.265027873, 0.430789499, 0.626199960, 0.254926482,
                  0.596911727, 0.611143786, 0.433425926, 0.606892568, 0.728739316});
}

TEST(Score, EqualsDetectron2sVocEvaluation) {
  CAIRN_REQUIRE_DATA();
  const Dataset truth = load_dataset({{data_path("voc2012_100/Annotations")}});
  const auto found = read_detections(data_path("voc2012_100/detections_by_name.json"), truth);
  EXPECT_EQ(found.size(), 452);
  const VocScores scores = score(truth, found).voc.value();
  EXPECT_NEAR(scores.ap50_07.value(), 0.601109000, 1e-8);
  EXPECT_NEAR(scores.ap50_12.value(), 0.607550388, 1e-8);
}

// A hit, an ignored match, a repeat and a hit: precision is 1 up to a recall of 1/2, and then 2/3.
TEST(Score, VocIgnoresDifficultObjectsAndCountsRepeats) {
  const Object a{.box = {0, 0, 4, 4}, .area = 16};
  const Object b{.box = {5, 0, 9, 4}, .area = 16};
  const Object hard{.box = {0, 5, 4, 9}, .area = 16, .difficult = true};
  const Dataset truth{.classes = {"cat"}, .images = {{.objects = {a, b, hard}}}, .is_voc = true};
  const std::vector<Detection> found = {{0, 0, 4, a.box}, {0, 0, 3, hard.box}, {0, 0, 2, a.box}, {0, 0, 1, b.box}};
  const VocScores scores = score(truth, found).voc.value();
  EXPECT_DOUBLE_EQ(scores.ap50_07.value(), (6 + 5 * 2.0 / 3) / 11);
  EXPECT_DOUBLE_EQ(scores.ap50_12.value(), (1 + 2.0 / 3) / 2);
}

TEST(Score, PerfectDetectionsOfAnnotationZeroScoreOne) {
  const TempFolder folder;
  const std::string item = R"({"id": 0, "image_id": 0, "category_id": 0, "bbox": [1, 1, 5, 5], "score": 1})";
  const std::string head = R"({"images": [{"id": 0}], "categories": [{"id": 0, "name": "a"}], "annotations": [)";
  const Dataset truth = load_dataset({{folder.write("truth.json", head + item + "]}")}});
  EXPECT_EQ(score(truth, read_detections(folder.write("found.json", "[" + item + "]"), truth)).sets[0].figures[0], 1);
}

TEST(Score, FollowsTheLimitOnDetections) {
  Dataset truth{.classes = {"cell"}, .images = {{}}};
  std::vector<Detection> found;
  for (int i = 0; i < 150; ++i) {
    found.push_back({.score = 0.5, .box = {1.0 * i, 0, i + 1.0, 1}});
    truth.images[0].objects.push_back({found.back().box, 1});
  }
  const Scores capped = score(truth, found);
  EXPECT_EQ(capped.images_over_limit, 1);
  EXPECT_DOUBLE_EQ(capped.sets[0].figures[0].value(), 67.0 / 101);
  const Scores raised = score(truth, found, 150);
  EXPECT_EQ(raised.images_over_limit, 0);
  EXPECT_EQ(raised.sets[0].figures[0], 1);
}

TEST(Score, AHundredMasksOnAHugeImageStayRuns) {
  const Size size{8000, 4000};
  Dataset truth{.classes = {"field"}, .images = {{.size = size}}, .has_masks = true};
  std::vector<Detection> found;
  for (int i = 0; i < 100; ++i) {
    const float x = 60.0F * static_cast<float>(i);
    const std::vector<Polygon> square = {{{x, 0}, {x + 2000, 0}, {x + 2000, 4000}, {x, 4000}}};
    const Rect box = bounding_box(square);
    truth.images[0].objects.push_back({box, box.area(), square});
    found.push_back({0, 0, 0.9, box, paste_mask(std::vector(28 * 28, 9.0F), 28, box, size)});
    ASSERT_LE(found.back().mask->counts.size(), 2 * 2000 + 1);
  }
  EXPECT_EQ(score_as_coco(truth, found, {.masks = true}).figures[0], 1);
}

TEST(Score, ReportsNullWithoutTruthAndZeroWithoutDetections) {
  Scores scores = score(small_truth(), {});
  scores.sets.push_back(score_as_coco(small_truth(), {}, {.kind = "mask", .masks = true}));
  const auto json = to_json(scores);
  EXPECT_EQ(json["mask"]["AP"], 0.0);
  EXPECT_TRUE(json["box"]["APl"].is_null());
  EXPECT_EQ(json["box"]["per_class"].dump(), R"({"a \"cat\"":0.0,"dog":null})");
  EXPECT_THAT(to_table(scores), testing::HasSubstr("\nmask    0.0    0.0    0.0    0.0      -"));
}

std::string predictions_json(std::span<const fs::path> files, std::span<const std::string> classes,
                             std::span<const Detection> detections) {
  DetectionList list;
  std::string text(DetectionList::kOpening);
  for (const Detection& one : detections) text += list.predictions(files[one.image], classes, {&one, 1});
  return text.append(DetectionList::kClosing);
}

TEST(Results, BothFormatsAreReadBackExactly) {
  const TempFolder folder;
  const Dataset truth = small_truth();
  const std::vector<Detection> found = {{1, 0, 0.1F, {0.1F, 1, 9.7F, 3}, Rle{{20, 10}, {44, 100, 56}}},
                                        {0, 1, 1, {10.1, 2, 10.1 + 3.2, 4}}};
  const std::string results = coco_results_json(truth, found);
  EXPECT_EQ(nlohmann::json::parse(results)[1].dump(),
            R"({"bbox":[10.1,2,3.2,2],"category_id":"d","image_id":0,"score":1})");
  const std::vector<fs::path> files = {"/elsewhere/x/a.jpg", "y/a.jpg"};
  for (const std::string& text : {results, predictions_json(files, truth.classes, found)}) {
    const auto read = read_detections(folder.write("found.json", text), truth);
    ASSERT_EQ(read.size(), 2);
    const auto fields = [](const Detection& one) {
      return std::tie(one.image, one.label, one.score, one.box, one.mask);
    };
    for (int i = 0; i < 2; ++i) EXPECT_TRUE(fields(read[i]) == fields(found[i])) << text;
  }
  EXPECT_TRUE(read_detections(folder.write("none.json", coco_results_json(truth, {})), truth).empty());
}

TEST(Results, JoinsEachFileToOneImageByTheEndOfItsPath) {
  const TempFolder folder;
  Dataset truth = small_truth();
  truth.images[0].path = "a.jpg";
  const auto read = [&](const std::vector<fs::path>& files) {
    const std::vector<Detection> found = {{.image = 0}, {.image = 1}};
    return read_detections(folder.write("found.json", predictions_json(files, truth.classes, found)), truth);
  };
  const auto found = read({"/photos/y/a.jpg", "/photos/a.jpg"});
  EXPECT_EQ(found.at(0).image, 1);
  EXPECT_EQ(found.at(1).image, 0);
  EXPECT_EQ(read({"unlabelled.jpg", "a.jpg"}).size(), 1);
  EXPECT_THAT([&] { read({"train/a.jpg", "val/a.jpg"}); }, is_rejected("train/a.jpg and val/a.jpg both match"));
}

TEST(Results, RefusesWhatCannotBeJoined) {
  const TempFolder folder;
  Dataset truth = small_truth();
  const auto reading = [&](const std::string& fields) {
    const fs::path path = folder.write("found.json", R"([{"bbox": [1, 1, 2, 2], )" + fields + "}]");
    return [&truth, path] { read_detections(path, truth); };
  };
  EXPECT_THAT(reading(R"("image_id": 5)"), is_rejected("found.json: detection number 1: image 5 is not"));
  EXPECT_THAT(reading(R"("image_id": 0, "category_id": 5)"), is_rejected("category 5 is not"));
  EXPECT_THAT(reading(R"("image_id": 0, "category_id": 0)"), is_rejected("\"score\" is missing"));
  EXPECT_THAT(reading(R"("file": "a.jpg")"), is_rejected("several images"));
  EXPECT_THAT(reading(R"("file": "other.jpg")"), is_rejected("no detection names"));
  truth.images[1].id = {"0"};
  EXPECT_THAT(reading(R"("image_id": 0)"), is_rejected("0 could be several images"));
  EXPECT_THAT([&] { coco_results_json(truth, {}); }, is_rejected("image_id 0"));
}

}  // namespace
}  // namespace cairn::test
