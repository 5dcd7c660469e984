#include "data/limits.h"
#include "tests/support/label_folder.h"

namespace cairn::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class Yolo : public LabelFolder {
 protected:
  static constexpr std::string_view kRow = "1 0.25 0.5 0.1 0.2\n";
  static constexpr Rect kBox{40, 40, 60, 60};

  void add_pair(const fs::path& images, const fs::path& labels, const std::string& stem, std::string_view rows = kRow) {
    add_image(images / (stem + ".jpg"));
    put(labels / (stem + ".txt"), rows);
  }

  Dataset read(std::string_view rows, std::string_view yaml = "names: [cat, dog]") {
    add_pair("images", "labels", "a", rows);
    put("data.yaml", yaml);
    return load();
  }
};

TEST_F(Yolo, ReadsARowHoweverItWasSaved) {
  for (const std::string_view row :
       {"1 0.25 0.5 0.1 0.2", "\uFEFF1 0.25 0.5 0.1 0.2\r\n\r\n", "\r1\t0.25\t0.5\t0.1\t0.2\t\r",
        " 1.0  .25 +0.5 1e-1 2.0E-01 ", "1 0,25 0,5 0,1 0,2", "1;0,25;0,5;0,1;0,2;;", "1,0.25,0.5,0.1,0.2,,",
        "1, 0.25, 0.5, 0.1, 0.2", "1 0.25 0.5 0.1 0.2 0.93", R"("1","0.25","0.5","0.1","0.2")",
        "\"1 0.25 0.5 0.1 0.2\"", "# class x y w h\n1 0.25 0.5 0.1 0.2 # a dog", "dog 0.25 0.5 0.1 0.2",
        "1\u00A00.25\u00A00.5 0.1 0.2", "1 0.25 0.5 -0.1 -0.2", "1 0.25 0.5 0.1 0.2\n\x1A"}) {
    SCOPED_TRACE(row);
    const Dataset dataset = read(row);
    ASSERT_EQ(count_objects(dataset), 1);
    EXPECT_EQ(dataset.classes[dataset.images[0].objects[0].label], "dog");
    EXPECT_THAT(dataset.images[0].objects[0].box, IsBox(kBox, 1e-9));
    EXPECT_EQ(problems_of(dataset), "");
  }
}

TEST_F(Yolo, MendsABoxThatWasDraggedBackwards) {
  EXPECT_THAT(read("1 0.5 0.5 -0.9 -0.8").images[0].objects.at(0).box, IsBox(Rect{10, 10, 190, 90}, 1e-9));
}

TEST_F(Yolo, ReadsPolygonsAndKeypoints) {
  for (const std::string end : {"", " 0.9"}) {
    const Object object = read("0 0.1 0.2 0.3 0.2 0.3 0.6" + end).images[0].objects.at(0);
    EXPECT_THAT(object.box, IsBox(Rect{20, 20, 60, 60}, 1e-4));
    EXPECT_NEAR(object.area, 800, 1e-2);
  }
  const Dataset posed = read("0 0.25 0.5 0.1 0.2 0.25 0.5 2 9 9 0 0.2 0.4 1",
                             "{names: [cat], kpt_shape: [3, 3], flip_idx: [0, 2, 1], kpt_names: {0: [nose, a, b]}}");
  const auto is_point = [](double x, double y, double score) { return testing::FieldsAre(x, y, score); };
  EXPECT_THAT(posed.images[0].objects.at(0).keypoints,
              ElementsAre(is_point(50, 50, 2), is_point(0, 0, 0), is_point(40, 40, 1)));
  EXPECT_THAT(posed.skeletons.at(0).names, ElementsAre("nose", "a", "b"));
  EXPECT_EQ(posed.skeletons[0].swaps, Skeleton::Pairs({{"a", "b"}}));
  EXPECT_THAT(read("0 0.25 0.5 0.1 0.2 0.25 0.5 0 0 -1 -1", "{nc: 1, train: images, kpt_shape: [3, 2]}")
                  .images[0]
                  .objects.at(0)
                  .keypoints,
              ElementsAre(is_point(50, 50, 2), is_point(0, 0, 0), is_point(0, 0, 0)));
}

TEST_F(Yolo, NeverTakesPosesForPolygons) {
  EXPECT_THAT([&] { read("0 .5 .5 .4 .4 .4 .4 1 .6 .4 1 .5 .6 1"); }, is_rejected("kpt_shape: [3, 3]"));
}

TEST_F(Yolo, OneFolderOfLabelsServesImagesInSubfolders) {
  add_pair("images/day1", "labels", "a");
  add_pair("images/day2", "labels", "b");
  EXPECT_EQ(count_objects(load()), 2);
}

TEST_F(Yolo, SplitsInsideTheTrainingFolderAreNotTrainedOn) {
  add_pair("images", "labels", "a");
  add_pair("images/val", "labels/val", "b");
  add_pair("images/test", "labels/test", "c");
  const Dataset dataset = load();
  ASSERT_EQ(dataset.images.size(), 1U);
  EXPECT_EQ(dataset.images[0].path.filename(), "a.jpg");
}

TEST_F(Yolo, TakesTheNamesFromAnyFileThatGivesThem) {
  add_pair("images", "labels", "a");
  EXPECT_THAT(load().classes, ElementsAre("1"));
  const std::vector<std::pair<std::string, std::string>> files = {
      {"data.yaml", "names:\n  1: no\n  0: traffic light\n"},
      {"cfg/mine.YML", "\xEF\xBB\xBFnc: 2\r\nnames: ['traffic light', no]\r\n"},
      {"data.yaml", "names:\n  '0': traffic light\n  '1': no\ndownload: |\n  rm -r ."},
      {"labels/classes.txt", "\xEF\xBB\xBFtraffic light \r\nno\r\n\r\n"},
      {"obj.names", "traffic light\r\r\nno\r\r\n"},
      {"labels/_darknet.labels", "traffic light\nno"}};
  for (const auto& [name, text] : files) {
    const fs::path file = put(name, text);
    const Dataset dataset = load();
    EXPECT_THAT(dataset.classes, ElementsAre("traffic light", "no")) << text;
    EXPECT_EQ(dataset.category_ids.at(1).at(0).text, "1");
    EXPECT_EQ(problems_of(dataset), "");
    fs::remove(file);
  }
  put("classes.txt", "cat\n\ndog\nbird\n");
  EXPECT_THAT([&] { load(); }, is_rejected("classes.txt", "line 2 is blank"));
  put("obj.names", "cat\ndog\n");
  put("classes.txt", "dog\ncat\n");
  EXPECT_THAT([&] { load(); }, is_rejected("could be those in", "obj.names", "classes.txt"));
}

TEST_F(Yolo, CountsImagesWithEmptyOrNoLabelsAsBackground) {
  add_pair("images", "labels", "a");
  add_pair("images", "labels", "empty", " \n");
  add_image("images/more/absent.png");
  add_image("images/B.JPG");
  put("labels/b.TXT", kRow);
  put("labels/gone.txt", kRow);
  const Dataset dataset = load();
  EXPECT_EQ(dataset.images.size(), 4);
  EXPECT_EQ(count_objects(dataset), 2);
  EXPECT_THAT(problems_of(dataset), HasSubstr("gone.txt: every object: its image is not in"));

  add_pair("flat", "flat", "c");
  add_image("flat/d.jpg");
  add_image("flat/plots/loss.png");
  EXPECT_EQ(load("flat").images.size(), 2);
  add_image("flat/c.png");
  EXPECT_THAT([&] { load("flat"); }, is_rejected("could be c.jpg or c.png"));
}

TEST_F(Yolo, LeavesOutAFewOddRowsAndRefusesAnotherConvention) {
  const Dataset dataset =
      read(repeated(kRow, 40) + "2 0.5 0.5 0.1 0.1\n0 0.5 0.5\n0 nan 0.5 0.1 0.1\n0 0.5 0.5 0 0.1\n");
  EXPECT_THAT(problems_of(dataset),
              AllOf(HasSubstr("line 41: class 2 has no name"), HasSubstr("line 42 (cat): it has 2 numbers"),
                    HasSubstr("line 43 (cat)"), HasSubstr("line 44 (cat): the box has no width")));
  const std::vector<std::pair<std::string, std::string>> causes = {
      {"1 50 50 20 20\n", "50 is not a fraction"},
      {"2 0.5 0.5 0.1 0.1\n", "counts from 0"},
      {"0.5 0.5 0.1 0.1 1\n", "not a class's number"},
      {"1 0.6 0.6 0.95 0.9\n", "They may be corners"},
      {"1 0.98 0.25 0.5 0.1 0.2\n", "follow a confidence"},
      {"1 0.5 0.5 0.1 0.1 0.5 0.5 2 0 0 0\n", "kpt_shape: [2, 3]"},
      {std::string("\xFF\xFE"
                   "1\0 \0"
                   "1\0 \0"
                   "1\0 \0"
                   "1\0 \0"
                   "1\0\n\0",
                   22),
       "UTF-16"}};
  for (const auto& [row, cause] : causes) EXPECT_THAT([&] { read(repeated(row, 6)); }, is_rejected(cause));
}

TEST_F(Yolo, RefusesInputPastItsLimits) {
  EXPECT_THAT([&] { read(repeated(kRow, kMaxObjectsInImage + 1)); }, is_rejected("a.txt", "limit of 50000 objects"));
  EXPECT_THAT([&] { read("0" + repeated(" 1 1", kMaxPointsInObject + 1)); }, is_rejected("limit of 100000 points"));
  EXPECT_THAT([&] { read(kRow, "names: {100000: a}"); }, is_rejected("limit of 100000 classes"));
  read(kRow);
  fs::resize_file(folder_ / "labels/a.txt", kMaxLabelBytes + 1);
  EXPECT_THAT([&] { load(); }, is_rejected("a.txt", "limit of 64 MiB"));
}

TEST_F(Yolo, FindsTheSplitsThatDataYamlGives) {
  for (const std::string part : {"day", "night", "val", "spare"})
    add_pair("set/images/" + part, "set/labels/" + part, "1");
  for (const std::string yaml : {"path: ../datasets/set\ntrain: [images/day, images/night]\nval: images/val/",
                                 "train:\n  - C:\\Users\\me\\set\\images\\day\n  - "
                                 "/content/set/images/night\nvalidation: ./set/images/val\ntest:"}) {
    put("data.yaml", yaml + "\nnames: [cat, dog]");
    EXPECT_THAT(found(), ElementsAre("train: set/labels/day set/images/day data.yaml",
                                     "train: set/labels/night set/images/night data.yaml",
                                     "val: set/labels/val set/images/val data.yaml"));
  }
  put("data.yaml", "{train: set/images/day, val: set/images/day, names: [cat, dog]}");
  EXPECT_THAT(found(), ElementsAre("train: set/labels/day set/images/day data.yaml",
                                   "val: set/labels/val set/images/val data.yaml"));
  put("data.yaml", "train: [set\nnames: [cat]");
  EXPECT_THAT([&] { found(); }, is_rejected("data.yaml: line"));
}

TEST_F(Yolo, FindsDarknetsLists) {
  for (const char* stem : {"a", "b", "c d"}) add_pair("obj", "obj", stem);
  put("first.txt", "D:\\darknet\\data\\obj\\a.jpg\r\nD:\\darknet\\data\\obj\\c d.jpg\r\n");
  put("test.txt", "./obj/b.jpg");
  put("cfg/pets.names", "cat\ndog\n");
  put("cfg/pets.data",
      "classes= 2\ntrain  = /content/first.txt\nvalid = data/test.txt\nnames = data/pets.names\neval=coco");
  EXPECT_THAT(found(), ElementsAre("train: obj obj first.txt cfg/pets.names", "val: obj obj test.txt cfg/pets.names"));
  EXPECT_EQ(load().images.size(), 2);

  for (const std::string site : {"north", "south"})
    add_pair("sites/" + site + "/images", "sites/" + site + "/labels", "1");
  put("sites/train.txt", "/data/north/images/1.jpg\n/data/south/images/1.jpg\n");
  EXPECT_THAT(found("sites"), ElementsAre("train: . . train.txt"));
  EXPECT_EQ(count_objects(load("sites")), 2);
}

TEST_F(Yolo, IsFoundAmongManyEmptyFiles) {
  for (int frame = 100; frame < 400; ++frame) add_pair("", "", std::to_string(frame), frame == 399 ? kRow : "");
  EXPECT_EQ(count_objects(load()), 1);
}

TEST_F(Yolo, NeedNotBeMendedBesideTheLabelsThatAreUsed) {
  add_pair("", "", "a");
  put("data.yaml", "names: [cat");
  put("a.xml", "<annotation>" + xml_object("bird") + "</annotation>");
  EXPECT_THAT(load().classes, ElementsAre("bird"));
}

TEST_F(Yolo, PassesOverAModelsPredictions) {
  add_pair("images", "labels", "a");
  add_pair("runs/detect/predict", "runs/detect/predict/labels", "a");
  EXPECT_THAT(found(), ElementsAre("train: labels images"));
}

TEST_F(Yolo, ReadsRealExportsAsTheyAre) {
  CAIRN_REQUIRE_DATA();
  for (const auto& [name, train, val] : {std::tuple("darknet", 2, 0), {"split_folders", 2, 2}, {"roboflow", 2, 2}}) {
    const Splits splits = discover_data(data_path("exports/yolo") / name);
    EXPECT_EQ(count_objects(load_dataset(splits.train)), train) << name;
    EXPECT_EQ(count_objects(load_dataset(splits.val)), val) << name;
    EXPECT_EQ(load_dataset(splits.train).classes.at(1), "label_1") << name;
  }
}

}  // namespace
}  // namespace cairn::test
