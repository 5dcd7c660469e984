#include <fmt/core.h>

#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

// The JSON here has single quotes, which become double.
class Coco : public testing::Test {
 protected:
  Coco() { write_image(folder / "images/a.jpg", noise_image({60, 40})); }

  Source write(std::string text, const std::string& name = "set.json") const {
    std::ranges::replace(text, '\'', '"');
    return {folder.write(name, text), folder / "images"};
  }
  static std::string file(std::string_view annotations, std::string_view categories = "{'id': 1, 'name': 'cat'}",
                          std::string_view images = "{'id': 1, 'file_name': 'a.jpg'}") {
    return fmt::format("{{'annotations': [{}], 'images': [{}], 'categories': [{}]}}", annotations, images, categories);
  }
  static std::string object(std::string_view fields) {
    return fmt::format("{{'id': 7, 'image_id': 1, 'category_id': 1, {}}}", fields);
  }
  Dataset load(const std::string& text) const { return load_dataset({write(text)}); }
  auto loading(const std::string& text) const {
    return [this, text] { load(text); };
  }

  TempFolder folder;
};

TEST_F(Coco, ReadsIdsAndPathsOfEveryKind) {
  for (const char* name : {"b.jpg", "sub/b.jpg", "é ].png"}) write_image(folder / "images" / name, noise_image({9, 9}));
  const Dataset dataset = load(
      "\xEF\xBB\xBF\r\n" +
      file(
          "{'image_id': 0, 'category_id': 0, 'bbox': [1, 2, 3, 4]},"
          "{'image_id': '18446744073709551615', 'category_id': 10.0, 'bbox': ['1', 2, 3.5, 4], 'iscrowd': true},"
          "{'image_id': 'x\\'[', 'category_id': '90', 'bbox': [1, 2, 3, 4], 'area': null, 'segmentation': []}",
          "{'id': 90, 'name': 'ant'}, {'id': 10, 'name': 'bee'}, {'id': 9, 'name': 'unused'}, {'id': 0, 'name': 'ant'}",
          "{'id': 0, 'file_name': '/home/someone/a.jpg', 'width': 60, 'height': 40},"
          "{'id': 18446744073709551615, 'file_name': 'D:\\\\set\\\\sub\\\\b.jpg'},"
          "{'id': 'x\\'[', 'file_name': '\\u00e9 ].png', 'width': 0, 'height': 0}"));
  EXPECT_THAT(dataset.classes, ElementsAre("ant", "unused", "bee"));
  EXPECT_EQ(dataset.category_ids[0].size(), 2);
  ASSERT_EQ(count_objects(dataset), 3);
  EXPECT_EQ(dataset.images[1].path, folder / "images/sub/b.jpg");
  const Object& crowd = dataset.images[1].objects[0];
  EXPECT_EQ(crowd.box, (Rect{1, 2, 4.5, 6}));
  EXPECT_EQ(crowd.area, 14);
  EXPECT_EQ(crowd.label, 2);
  EXPECT_FALSE(crowd.trainable());
  EXPECT_EQ(dataset.images[2].objects[0].label, 0);
  EXPECT_FALSE(dataset.has_masks || dataset.is_voc);
}

TEST_F(Coco, JoinsSourcesByClassName) {
  const std::string box = object("'bbox': [1, 2, 3, 4]");
  const Source first = write(file(box, "{'id': 1, 'name': 'dog'}, {'id': 2, 'name': 'cat'}"), "first.json");
  const Source second = write(file(box, "{'id': 1, 'name': 'cat'}, {'id': 2, 'name': 'ant'}"), "second.json");
  const Dataset both = load_dataset({first, second});
  EXPECT_THAT(both.classes, ElementsAre("dog", "cat", "ant"));
  EXPECT_EQ(both.images[0].objects[0].label, 0);
  EXPECT_EQ(both.images[1].objects[0].label, 1);
  const Dataset val = load_dataset({second}, {"dog", "cat"});
  EXPECT_EQ(val.images[0].objects[0].label, 1);
  EXPECT_TRUE(val.category_ids[0].empty());
}

TEST_F(Coco, ReadsEveryKindOfMask) {
  const Dataset dataset = load(file(object("'segmentation': [[1, 0, 3, 0, 3, 40, 1, 40], [5, 5, 6, 6]]") + ',' +
                                    object("'segmentation': [1, 0, 3, 0, 3, 40, 1, 40], 'bbox': []") + ',' +
                                    object("'segmentation': {'size': [40, 60], 'counts': [40, 80, 2280]}") + ',' +
                                    object("'segmentation': {'size': [40, 60], 'counts': 'X1`2XW2'}") + ',' +
                                    object("'bbox': [1, 0, 2, 40]")));
  EXPECT_TRUE(dataset.has_masks);
  const auto& objects = dataset.images[0].objects;
  for (const Object& one : objects) {
    EXPECT_EQ(one.box, (Rect{1, 0, 3, 40}));
    EXPECT_EQ(one.area, 80);
  }
  EXPECT_EQ(std::get<1>(objects[0].mask).size(), 1);
  EXPECT_EQ(rasterise(std::get<1>(objects[1].mask), {60, 40}), std::get<Rle>(objects[2].mask));
  EXPECT_EQ(std::get<Rle>(objects[3].mask), std::get<Rle>(objects[2].mask));
  ASSERT_EQ(dataset.problems.size(), 2);
  EXPECT_EQ(dataset.problems[0].object, "annotation 7 of a.jpg");
  EXPECT_THAT(dataset.problems[0].cause, testing::HasSubstr("under three points"));
  EXPECT_THAT(dataset.problems[1].cause, testing::HasSubstr("no mask"));
}

TEST_F(Coco, ListsEveryErrorTogether) {
  const Source train = write(
      file("{'id': 3, 'image_id': 1, 'category_id': 5, 'bbox': [1, 2, 3, 4]}, {'image_id': 9}," +
               object("'bbox': [1, 2, 3]") + ',' +
               object("'bbox': [1, 2, 3, 4], 'segmentation': {'size': [40, 60], 'counts': [5]}") + ',' +
               object("'segmentation': {'size': [60, 40], 'counts': [2400]}"),
           "{'id': 1, 'name': 'cat'}, {'id': 1, 'name': 'dog'}",
           "{'id': 1, 'file_name': 'a.jpg'}, {'id': '1', 'file_name': 'a.jpg'}, {'id': 2, 'file_name': 'lost.jpg'}"));
  const Source val = write(file("").substr(0, 40), "val.json");
  const auto loading_all = [&] { load_dataset({train, val, {folder / "absent.json"}}); };
  EXPECT_THAT(loading_all,
              is_rejected("10 errors", "set.json: annotation 3 of a.jpg: category 5 is not declared",
                          "annotation number 2: image 9", "\"bbox\" should be", "add up to 5", "the RLE is 40x60",
                          "both cat and dog", "image 1: this id is used by two", "lost.jpg is missing",
                          "val.json: the JSON is empty or cut short", "absent.json: cannot read"));
}

TEST_F(Coco, ABrokenCategoryIsOneError) {
  EXPECT_THAT(loading(file(object("'bbox': [1, 2, 3, 4]"), "{'id': 1}")),
              testing::ThrowsMessage<InputError>(testing::EndsWith("category 1: \"name\" is missing")));
}

TEST_F(Coco, NamesThePlaceOfBadJson) {
  EXPECT_THAT(loading(file("\n\n  " + object("'bbox': [one, 1, 2, 3]"))), is_rejected("set.json", "line 3, column 3"));
  EXPECT_THAT(loading(file("\n {'id' 1}")), is_rejected("line 2, column 2", "in the item"));
  EXPECT_THAT(loading(file("{} {}")), is_rejected("expected ','"));
  EXPECT_THAT(loading(file("") + file("")), is_rejected("more text follows"));
  EXPECT_THAT(loading("[]"), is_rejected("as results are"));
  EXPECT_THAT(loading("{'images': []}"), is_rejected("no \"categories\" list"));
}

TEST_F(Coco, NamesThePlaceOfAMistakeFarIntoALongList) {
  std::string objects;
  for (int i = 0; i < 9000; ++i) objects += object("'segmentation': [[1, 0, 3, 0, 3, 40]]") + ",\n";
  EXPECT_THAT(loading(file(objects + object("'bbox': [1 2]"))), is_rejected("line 9001,"));
  EXPECT_EQ(load(file(objects + "{}")).problems.at(0).object, "annotation number 9001");
}

TEST_F(Coco, EveryTruncationIsRefused) {
  const std::string text = file(object("'note': 'a\\'}', 'segmentation': [[1, 0, 3, 0, 3, 40]]"));
  const Source source = write(text);
  ASSERT_EQ(count_objects(load_dataset({source})), 1);
  for (std::size_t size = text.size(); size-- > 0;) {
    fs::resize_file(source.annotations, size);
    ASSERT_THAT([&] { load_dataset({source}); }, is_rejected("set.json")) << size;
  }
}

TEST_F(Coco, NamesTheConventionWhenMostBoxesFail) {
  const auto six = [](std::string_view box) { return file(repeated(object(box), 6, ",")); };
  EXPECT_THAT(loading(six("'bbox': [0.5, 0.5, 0.7, 0.2]")), is_rejected("set.json", "0-1"));
  EXPECT_THAT(loading(six("'bbox': [30, 20, 50, 35]")), is_rejected("set.json", "corners"));
  EXPECT_THAT(loading(six("'bbox': [300, 20, 5, 5]")), is_rejected("6 of 6", "outside"));
  EXPECT_TRUE(load(six("'bbox': [50, 30, 20, 20]")).problems.empty());
}

TEST_F(Coco, AListChoosesByIdOrByName) {
  Source source = write(file(object("'bbox': [1, 2, 3, 4]"), "{'id': 1, 'name': 'cat'}",
                             "{'id': 1, 'file_name': 'lost.jpg'}, {'id': 2, 'file_name': 'x/a.jpg'}"));
  for (const char* line : {"2", "a", "a.jpg", "x/a.jpg"}) {
    source.list = folder.write("list.txt", line);
    const Dataset dataset = load_dataset({source});
    ASSERT_EQ(dataset.images.size(), 1);
    EXPECT_EQ(dataset.images[0].id.text, "2");
    EXPECT_EQ(count_objects(dataset), 0);
  }
}

TEST_F(Coco, KeepsToItsLimits) {
  const auto polygon = [](int points) {
    return file(object("'segmentation': [[" + repeated("1, 2", points, ",") + "]], 'bbox': [1, 1, 5, 5]"));
  };
  EXPECT_TRUE(load(polygon(100'000)).has_masks);
  EXPECT_THAT(loading(polygon(100'001)), is_rejected("limit of 100000 points"));
  EXPECT_THAT(loading(file("", "", "{'id': 1, 'file_name': '" + repeated("a/", 3000) + "'}")),
              is_rejected("limit of 4096"));
  EXPECT_THAT(loading(repeated("[", 1'000'000)), is_rejected("nested deeper"));
  EXPECT_THAT(loading(file(object("'bbox': [1e300, 1, 2, 3]"))), is_rejected("coordinate", "limit"));
  EXPECT_THAT(loading(file("", "", "{'id': 1, 'width': 1e12, 'height': 5}")), is_rejected("size", "limit"));
  EXPECT_THAT(loading(file(repeated("{}", 150, ","))), is_rejected("150 errors", "and 50 more"));
}

TEST(RealData, HasItsPublishedCounts) {
  CAIRN_REQUIRE_DATA();
  struct Case {
    Source source;
    int images;
    int objects;
    int problems;
  };
  const auto coco = [](const char* file, const char* images) { return Source{data_path(file), data_path(images)}; };
  for (const Case& one : std::vector<Case>{
           {voc_source(data_path("bccd")), 364, 4888, 2},
           {voc_source(data_path("voc2012_100"), "trainval.txt"), 100, 273, 0},
           {voc_source(data_path("exports/vott")), 6, 6, 0},
           {voc_source(data_path("exports/vott"), "cat_val.txt"), 2, 2, 0},
           {coco("coco2017_100/annotations/instances_train2017.json", "coco2017_100/train2017"), 50, 470, 0},
           {coco("coco2017_100/annotations/instances_val2017.json", "coco2017_100/val2017"), 50, 382, 0},
           {coco("coco2017_100/annotations/person_keypoints_val2017.json", "coco2017_100/val2017"), 50, 127, 0},
           {coco("fruits_nuts/trainval.json", "fruits_nuts/images"), 18, 165, 0},
           {coco("exports/roboflow/_annotations.coco.json", "exports/roboflow"), 20, 28, 0},
           {coco("exports/voc2coco/bccd_val_cocoformat.json", "bccd/JPEGImages"), 87, 1138, 0},
           {coco("exports/cvat/instances_default.json", "voc2012_100/JPEGImages"), 100, 273, 0}}) {
    SCOPED_TRACE(one.source.annotations);
    const Dataset dataset = load_dataset({one.source});
    EXPECT_EQ(dataset.images.size(), one.images);
    EXPECT_EQ(count_objects(dataset), one.objects);
    EXPECT_EQ(dataset.problems.size(), one.problems);
  }
  EXPECT_EQ(load_dataset({voc_source(data_path("bccd"), "trainval.txt")}).images.size(), 292);
  EXPECT_EQ(load_dataset({voc_source(data_path("bccd"), "test.txt")}).images.size(), 72);
}

}  // namespace
}  // namespace cairn::test
