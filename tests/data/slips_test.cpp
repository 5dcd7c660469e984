// What is said about labels and detections that look wrong, and that nothing is said about sound ones.

#include "data/formats/slips.h"

#include "data/score/doubts.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// One 100x80 image for each object.
Dataset dataset_of(const std::vector<Object>& objects, const std::vector<std::string>& classes = {"cat"}) {
  Dataset dataset{.classes = classes};
  for (const Object& object : objects) dataset.images.push_back({"/absent/a.png", {100, 80}, {}, {object}});
  return dataset;
}

const Object kWedge{.box = {10, 5, 40, 25}, .area = 300, .mask = std::vector<Polygon>{{{10, 5}, {40, 5}, {40, 25}}}};

std::vector<std::string> slips_of(const Dataset& train, const Dataset* val = nullptr) {
  const Source source{"/absent/labels.json", "/absent"};
  return find_slips({.train = {source}, .val = {source}}, train, val);
}

// The first class has ten objects.
std::vector<std::string> slips_of(const std::string& common, const std::string& other, int others) {
  std::vector<Object> objects(10 + others, kWedge);
  for (int i = 0; i < others; ++i) objects[i].label = 1;
  return slips_of(dataset_of(objects, {common, other}));
}

using NamePairs = std::vector<std::pair<std::string, std::string>>;

TEST(Slips, ClassesThatLookLikeOneAreNamed) {
  for (const auto& [one, other] : NamePairs{{"cat", "Cat"},
                                            {"red cell", "red  cell"},
                                            {"traffic light", "Traffic_Light"},
                                            {"T-shirt", "tshirt"},
                                            {"ÉTÉ", "été"},
                                            {"cat", "cat\u200B"},
                                            {"class 1", "class1"},
                                            {"person", "persn"},
                                            {"helmet", "helmit"},
                                            {"dog", "dgo"},
                                            {"car", "cars"},
                                            {"cat", "caat"}}) {
    EXPECT_THAT(slips_of(one, other, 10),
                ElementsAre(AllOf(HasSubstr(one), HasSubstr(other), HasSubstr("as two classes"))));
  }
  EXPECT_THAT(slips_of("wedge", "wedgo", 1), ElementsAre(HasSubstr("by one letter")));
}

TEST(Slips, ClassesThatAreMeantToBeCloseAreNot) {
  for (const auto& [one, other] : NamePairs{{"car", "cat"},
                                            {"RBC", "WBC"},
                                            {"1", "7"},
                                            {"10", "100"},
                                            {"a", "A"},
                                            {"class_1", "class_2"},
                                            {"grade1", "grade12"},
                                            {"type_a", "type_b"},
                                            {"classA", "classB"},
                                            {"stage ii", "stage iii"},
                                            {"1-1", "11"},
                                            {"A+", "A-"},
                                            {"红灯", "绿灯"},
                                            {"male", "female"}}) {
    EXPECT_THAT(slips_of(one, other, 1), IsEmpty());
  }
  EXPECT_THAT(slips_of("goat", "boat", 8), IsEmpty());
}

TEST(Slips, AClassThatASplitLacksIsNamed) {
  std::vector<Object> objects(3, kWedge);
  objects[1].label = 1;
  objects[2].label = 2;
  objects[2].crowd = true;
  const std::vector<std::string> classes = {"ant", "bee", "cow", "dog"};
  Dataset val = dataset_of({kWedge}, classes);
  val.other_classes["Ant"] = 2;
  EXPECT_THAT(
      slips_of(dataset_of(objects, classes), &val),
      ElementsAre(HasSubstr("Objects of \"Ant\" are left out"), HasSubstr("no object of these classes: dog."),
                  HasSubstr("classes: cow. They are never learnt"), HasSubstr("only data.val has these classes: Ant."),
                  HasSubstr("data.val has no object of these classes: bee.")));
}

TEST(Slips, RepeatedBoxesAndEmptyImagesAreCounted) {
  const Object box{.box = {10, 10, 70, 70}, .area = 3600};
  Dataset dataset = dataset_of({box, box, kWedge, box, box}, {"cat", "dog"});
  dataset.images[0].objects.push_back({.box = {10.5, 10, 70, 70.5}, .area = 3600});
  dataset.images[1].objects.push_back({.box = box.box, .area = 3600, .label = 1});
  dataset.images[2].objects.push_back({kWedge.box, 300, std::vector<Polygon>{{{10, 5}, {10, 25}, {40, 25}}}});
  dataset.images[3].objects.push_back({.box = {15, 10, 75, 70}, .area = 3600});
  dataset.images[4].objects.clear();
  EXPECT_THAT(slips_of(dataset),
              ElementsAre(HasSubstr("1 of the 5 images of data.train have no labels"),
                          HasSubstr("1 of 8 objects are given twice"), HasSubstr("1 of 8 objects have the box of")));
}

TEST(Doubts, NameWhyAMaskAndItsBoxDisagree) {
  const auto expect = [](const Rect& box, const Mask& mask, const char* cause) {
    const Dataset dataset = dataset_of(std::vector<Object>(4, {box, 300, mask}));
    EXPECT_THAT(doubts_about(dataset), ElementsAre(HasSubstr(cause)));
    EXPECT_THAT(masks_against_boxes(dataset), testing::Optional(HasSubstr(cause)));
  };
  expect({10, 55, 40, 75}, kWedge.mask, "from the bottom");
  expect({5, 10, 25, 40}, kWedge.mask, "swapped");
  expect({25, 15, 55, 35}, kWedge.mask, "centre");
  expect({40, 20, 100, 80}, kWedge.mask, "another size");
  expect({40, 30, 110, 80}, std::vector<Polygon>{{{40, 30}, {70, 30}, {70, 50}}}, "corners");
  expect(kWedge.box, std::vector<Polygon>{{{0.1, 0.06}, {0.4, 0.06}, {0.4, 0.3}}}, "fractions");
  const Rle transposed = rasterise(std::vector<Polygon>{{{5, 10}, {5, 40}, {25, 40}}}, {80, 100});
  expect(kWedge.box, Rle{{100, 80}, transposed.counts}, "row order");
  // The box of an object that is mostly hidden.
  EXPECT_THAT(doubts_about(dataset_of({{{10, 5, 90, 75}, 300, kWedge.mask}})), IsEmpty());
}

TEST(Doubts, NameASetThatIsMostlyCrowds) {
  const Object crowd{.box = kWedge.box, .area = 300, .crowd = true};
  EXPECT_THAT(doubts_about(dataset_of({crowd, crowd, kWedge})), ElementsAre(HasSubstr("2 of 3 objects are crowds")));
}

TEST(Doubts, NameAnAreaThatNoShapeHas) {
  for (const auto& [area, is_named] :
       std::map<double, bool>{{0.04, true}, {1, true}, {50, true}, {280, false}, {600, false}, {8000, true}}) {
    EXPECT_EQ(doubts_about(dataset_of({{kWedge.box, area, kWedge.mask}})).size(), is_named) << area;
  }
}

TEST(Doubts, NameTheConventionUnderWhichDetectionsWouldFit) {
  std::vector<Object> objects(6, {.box = {40, 30, 70, 60}});
  for (int i = 0; i < 6; ++i) objects[i].label = i % 3;
  const Dataset dataset = dataset_of(objects, {"ant", "bee", "cow"});
  const auto doubts = [&](const Rect& box, int shift) {
    std::vector<Detection> detections(6);
    for (int i = 0; i < 6; ++i) detections[i] = {i, (i + shift) % 3, 0.9, box};
    return doubts_about(dataset, detections);
  };
  EXPECT_THAT(doubts(objects[0].box, 0), IsEmpty());
  EXPECT_THAT(doubts({0, 0, 9, 9}, 0), IsEmpty());
  EXPECT_THAT(doubts(objects[0].box, 1), ElementsAre(HasSubstr("bee on ant")));
  EXPECT_THAT(doubts({40, 30, 110, 90}, 0), ElementsAre(HasSubstr("corners")));
  EXPECT_THAT(doubts({0.4, 0.375, 0.7, 0.75}, 0), ElementsAre(HasSubstr("fractions")));
}

TEST(RealData, RaisesNoFalseAlarm) {
  CAIRN_REQUIRE_DATA();
  const auto coco = [](const char* file, const char* images) { return Source{data_path(file), data_path(images)}; };
  for (const Source& source : {voc_source(data_path("voc2012_100")), voc_source(data_path("exports/vott")),
                               coco("coco2017_100/annotations/instances_train2017.json", "coco2017_100/train2017"),
                               coco("coco2017_100/annotations/instances_val2017.json", "coco2017_100/val2017"),
                               coco("coco2017_100/annotations/person_keypoints_val2017.json", "coco2017_100/val2017"),
                               coco("fruits_nuts/trainval.json", "fruits_nuts/images"),
                               coco("exports/roboflow/_annotations.coco.json", "exports/roboflow"),
                               coco("exports/cvat/instances_default.json", "voc2012_100/JPEGImages")}) {
    EXPECT_THAT(find_slips({.train = {source}}, load_dataset({source}), nullptr),
                testing::Each(testing::AnyOf(HasSubstr("has no object of these classes"),
                                             HasSubstr("images of data.train have no labels"))))
        << source.annotations;
  }
}

}  // namespace
}  // namespace cairn::test
