// Labels as tools and people really write them. The answers are worked by hand.

#include <fstream>
#include <ranges>

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "data/formats/results.h"
#include "data/score/score.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Sets of one 60x40 image with ten sound objects, and one more that is under test. JSON has single quotes here.
class OddLabels : public testing::Test {
 protected:
  OddLabels() { add_image("a.png"); }

  void add_image(const std::string& name) const { write_image(folder / "images" / name, noise_image({60, 40})); }

  Source write_coco(const std::string& images, const std::string& annotations) const {
    std::string text = fmt::format(
        "{{'images': [{}], 'annotations': [{}], 'categories': [{{'id': 1, 'name': 'cat'}}]}}", images, annotations);
    std::ranges::replace(text, '\'', '"');
    return {folder.write("set.json", text), folder / "images"};
  }

  Source coco(const std::string& fields, const std::string& image = "") const {
    return write_coco(
        "{'id': 1, 'file_name': 'a.png'" + image + "}",
        repeated("{'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 4]},", 10) + "{'id': 7, " + fields + "}");
  }
  Dataset coco_with(const std::string& fields) const {
    return load_dataset({coco("'image_id': 1, 'category_id': 1, " + fields)});
  }

  Source voc(const std::string& object, const std::string& more = "") const {
    folder.write("xml/a.xml", "<annotation>" + more + repeated(xml_object("cat"), 10) + "<object>" + object +
                                  "</object></annotation>");
    return {folder / "xml", folder / "images"};
  }
  Dataset voc_with(const std::string& shape) const { return load_dataset({voc("<name>cat</name>" + shape)}); }

  static std::string bndbox(std::string_view x0, std::string_view y0, std::string_view x1, std::string_view y1) {
    return fmt::format("<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>", x0, y0, x1, y1);
  }

  static Object last(const Dataset& dataset) {
    EXPECT_EQ(count_objects(dataset), 11);
    EXPECT_TRUE(dataset.images[0].objects.back().trainable());
    return dataset.images[0].objects.back();
  }

  static void expect_left_out(const Dataset& dataset, std::string_view name) {
    EXPECT_EQ(count_objects(dataset), 10);
    ASSERT_FALSE(dataset.problems.empty());
    EXPECT_THAT(dataset.problems.back().object, HasSubstr(name));
  }

  // Where the images that these names mean lie.
  std::vector<std::string> found(const std::vector<std::string>& names) const {
    std::vector<std::string> images;
    images.reserve(names.size());
    for (const std::string& name : names) images.push_back(fmt::format("{{'id': {}, {}}}", images.size(), name));
    const Dataset dataset = load_dataset({write_coco(fmt::format("{}", fmt::join(images, ",")), "")});
    return dataset.images | std::views::transform(&ImageRecord::name) | std::ranges::to<std::vector>();
  }

  TempFolder folder;
};

TEST_F(OddLabels, ABoxIsTheSameWhicheverWayItWasDraggedOrWritten) {
  for (const char* box :
       {"[10, 30, 20, -25]", "[30, 5, -20, 25]", "[30, 30, -20, -25]", "[[10, 5, 20, 25]]",
        "{'x': 10, 'y': 5, 'width': 20, 'height': 25}", "{'left': 10, 'top': 5, 'w': 20, 'h': '25'}"}) {
    const Object object = last(coco_with(fmt::format("'bbox': {}", box)));
    EXPECT_EQ(object.box, (Rect{10, 5, 30, 30})) << box;
    EXPECT_EQ(object.area, 500) << box;
  }
  for (const std::string& box : {bndbox("30", "6", "11", "30"), bndbox("30", "30", "11", "6")}) {
    EXPECT_EQ(last(voc_with(box)).box, (Rect{10, 5, 30, 30})) << box;
  }
}

TEST_F(OddLabels, APlaceholderIsWorkedOutOrLeftOut) {
  const std::string triangle = ", 'segmentation': [[10, 5, 30, 5, 30, 30]]";
  for (const std::string none : {"0", "-1", "null", "NaN", "''", "[]", "'NaN'", "-Infinity", "None", "{}"}) {
    SCOPED_TRACE(none);
    EXPECT_EQ(last(coco_with(fmt::format("'bbox': [10, 5, 20, 25], 'area': {0}, 'segmentation': {0}", none))).area,
              500);
    for (const std::string& box : {none, "[" + repeated(none, 4, ",") + "]"}) {
      const Object object = last(coco_with(fmt::format("'area': {}, 'bbox': {}{}", none, box, triangle)));
      EXPECT_EQ(object.box, (Rect{10, 5, 30, 30}));
      EXPECT_EQ(object.area, 250);
      expect_left_out(coco_with("'segmentation': [[]], 'bbox': " + box), "annotation 7");
    }
    const Source source =
        coco("'image_id': 1, 'category_id': 1" + triangle, fmt::format(", 'width': {0}, 'height': {0}", none));
    EXPECT_EQ(load_dataset({source}).images[0].size, (Size{60, 40}));
  }
  for (const char* none : {"0", "-1", "", "nan", "None"}) {
    const std::string size = fmt::format("<size><width>{0}</width><height>{0}</height></size>", none);
    expect_left_out(load_dataset({voc("<name>cat</name>" + bndbox(none, none, none, none), size)}), "object 11");
  }
}

TEST_F(OddLabels, AKeypointWithoutAPlaceIsNotLabelled) {
  const Object object = last(coco_with("'bbox': [1, 2, 9, 9], 'keypoints': [NaN, NaN, 2, 3, 4, 2, null, null, null]"));
  EXPECT_THAT(object.keypoints | std::views::transform(&Keypoint::is_labelled) | std::ranges::to<std::vector>(),
              ElementsAre(false, true, false));
}

TEST_F(OddLabels, AFileThatIsReadOnThreadsIsTheSame) {
  const Source source = coco("'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 5]");
  const std::uint64_t small = fingerprint(load_dataset({source}));
  std::string text = read_file(source.annotations);
  std::ofstream(source.annotations) << text.insert(text.find("\"bbox"), 33 << 20, ' ');
  EXPECT_EQ(fingerprint(load_dataset({source})), small);
}

TEST_F(OddLabels, PlaceholdersMayBeMostOfASet) {
  const std::string objects = repeated("{'image_id': 1, 'category_id': null, 'bbox': [0, 0, 0, 0]},", 20);
  const Source source = write_coco("{'id': 1, 'file_name': 'a.png'}",
                                   objects + "{'image_id': 1, 'category_id': [1], 'bbox': [1, 2, 3, 4], 'area': [9]}");
  const Dataset dataset = load_dataset({source});
  ASSERT_EQ(count_objects(dataset), 1);
  EXPECT_EQ(dataset.images[0].objects[0].area, 9);
}

TEST_F(OddLabels, MasksAreScoredWhereOnlyTheDetectionsHaveASize) {
  const Source source = write_coco("{'id': 1, 'width': -1, 'height': -1}",
                                   "{'image_id': 1, 'category_id': 1, 'segmentation': [[1, 0, 3, 0, 3, 40, 1, 40]]}");
  const Dataset dataset = load_dataset({{source.annotations}});
  const fs::path results = folder.write("found.json", R"([{"image_id": 1, "category_id": 1, "score": 1,
      "segmentation": {"size": [40, 60], "counts": [40, 80, 2280]}}])");
  EXPECT_EQ(score_as_coco(dataset, read_detections(results, dataset), {.masks = true}).figures[0], 1);
}

TEST_F(OddLabels, AnUnusedFieldMayHoldAnything) {
  for (const std::string value :
       {"NaN", "[Infinity, -Infinity]", "1e999", "123456789012345678901234567890", "'caf\xE9'", "'\\udce9'",
        "'C:\\data'", "'two\nlines'", "True", "007", "{'a': {'b': nan}}"}) {
    const Source source =
        coco("'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 5], 'note': " + value, ", 'date': " + value);
    EXPECT_EQ(last(load_dataset({source})).area, 15) << value;
  }
  EXPECT_THAT([&] { found({"'file_name': 'caf\xE9.png'"}); }, is_rejected("\"file_name\" is not UTF-8"));
}

TEST_F(OddLabels, IdsPast64BitsStayDistinctNumbers) {
  add_image("b.png");
  const std::string id = "34028236692093846346337460743176821145";
  const Dataset dataset =
      load_dataset({write_coco("{'id': " + id + "6, 'file_name': 'a.png'}, {'id': " + id + "7, 'file_name': 'b.png'}",
                               "{'image_id': " + id + "7, 'category_id': 1, 'bbox': [1, 2, 3, 4]}")});
  EXPECT_EQ(dataset.images[1].objects.size(), 1);
  const std::string results = coco_results_json(dataset, std::vector<Detection>{{1, 0, 1, {1, 2, 4, 6}}});
  EXPECT_THAT(results, HasSubstr("\"image_id\": " + id + "7,"));
  EXPECT_EQ(read_detections(folder.write("found.json", results), dataset).at(0).image, 1);
}

TEST_F(OddLabels, OneMalformedObjectIsLeftOutAndManyAreRefused) {
  const std::string box = "'bbox': [1, 2, 3, 4]";
  for (const std::string& fields :
       std::vector<std::string>{"'image_id': 1, " + box, "'image_id': 1, 'category_id': -1, " + box,
                                "'image_id': 1, 'category_id': '', " + box, "'image_id': 1, 'category_id': 5, " + box,
                                "'image_id': 9, 'category_id': 1, " + box, "'category_id': 1, " + box,
                                "'image_id': 1, 'category_id': 1", "'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3]",
                                "'image_id': 1, 'category_id': 1, 'bbox': [1, 2, 3, 4, 45]",
                                "'image_id': 1, 'category_id': 1, 'bbox': 'x'"}) {
    SCOPED_TRACE(fields);
    expect_left_out(load_dataset({coco(fields)}), "annotation 7");
    const Source many = write_coco("{'id': 1, 'file_name': 'a.png'}", repeated("{" + fields + "}", 5, ","));
    EXPECT_THAT([&] { load_dataset({many}); }, is_rejected("5 errors"));
  }
  for (const std::string& object :
       {bndbox("1", "1", "9", "9"), "<name> </name>" + bndbox("1", "1", "9", "9"),
        "<name>cat</name>" + bndbox("1,5", "1", "9", "9"), std::string("<name>cat</name>")}) {
    expect_left_out(load_dataset({voc(object)}), "object 11");
  }
}

TEST_F(OddLabels, AnUndeclaredCategoryIsRefusedWhereAllMayBeShifted) {
  nlohmann::json set =
      nlohmann::json::parse(read_file(coco("'image_id': 1, 'category_id': 0, 'bbox': [1, 2, 3, 4]").annotations));
  set["categories"].push_back({{"id", 2}, {"name", "dog"}});
  EXPECT_THAT([&] { load_dataset({{folder.write("set.json", set.dump())}}); },
              is_rejected("category 0 is not declared"));
}

TEST_F(OddLabels, OtherShapesGiveTheirUprightBoxAndTheirMask) {
  const auto expect_triangle = [](const Dataset& dataset) {
    EXPECT_EQ(last(dataset).box, (Rect{10, 5, 30, 30}));
    EXPECT_EQ(last(dataset).mask, Mask(std::vector<Polygon>{{{10, 5}, {30, 5}, {30, 30}}}));
  };
  for (const char* shape :
       {"<polygon><x1>10</x1><y1>5</y1><x2>30</x2><y2>5</y2><x3>30</x3><y3>30</y3></polygon>",
        "<polygon><x2>30</x2><x1>10</x1><x10>30</x10><y1>5</y1><y10>30</y10><y2>5</y2></polygon>",
        "<polygon><username/><pt><x>10</x><y>5</y></pt><pt><x>30</x><y>5</y></pt><pt><x>30</x><y>30</y></pt></polygon>",
        "<points><point>10,5</point><point>30,5</point><point>30,30</point></points>",
        "<polygon>10,5 30,5 30,30</polygon>"}) {
    SCOPED_TRACE(shape);
    expect_triangle(voc_with(shape));
    expect_triangle(voc_with(shape + bndbox("11", "6", "30", "30")));
  }
  for (const std::string points :
       {"[[10, 5], [30, 5], [30, 30]]", "[{'x': 10, 'y': 5}, {'x': 30, 'y': 5}, {'x': 30, 'y': 30}]"}) {
    expect_triangle(coco_with("'segmentation': " + points));
    expect_triangle(coco_with("'bbox': [1, 2, 3, 4, 5], 'segmentation': [" + points + "]"));
  }
  EXPECT_EQ(last(voc_with("<circle><cx>20</cx><cy>15</cy><r>10</r></circle>")).box, (Rect{10, 5, 30, 25}));
}

// A 25x10 box about (30, 20), turned clockwise by the angle whose cosine is 0.8.
TEST_F(OddLabels, ATurnedBoxIsTheSameFromEveryTool) {
  const std::string rotation =
      "<attributes><attribute><name>rotation</name><value>36.8699</value></attribute></attributes>";
  for (const Dataset& dataset :
       {coco_with("'bbox': [17.5, 15, 25, 10], 'segmentation': [], 'attributes': {'rotation': 36.8699}"),
        coco_with("'bbox': [30, 20, 25, 10, -36.8699], 'bbox_mode': 4"),
        voc_with(bndbox("18.5", "16", "42.5", "25") + rotation),
        voc_with("<robndbox><cx>30</cx><cy>20</cy><w>25</w><h>10</h><angle>0.643501</angle></robndbox>"),
        coco_with("'bbox': [23, 8.5, 43, 23.5, 37, 31.5, 17, 16.5]"),
        voc_with(
            "<robndbox><x_left_top>23</x_left_top><y_left_top>8.5</y_left_top><x_right_top>43</x_right_top>"
            "<y_right_top>23.5</y_right_top><x_right_bottom>37</x_right_bottom><y_right_bottom>31.5</y_right_bottom>"
            "<x_left_bottom>17</x_left_bottom><y_left_bottom>16.5</y_left_bottom></robndbox>")}) {
    const Object object = last(dataset);
    const auto near = [](double value) { return testing::DoubleNear(value, 1e-3); };
    EXPECT_THAT(object.box, testing::FieldsAre(near(17), near(8.5), near(43), near(31.5)));
    EXPECT_THAT(object.area, near(250));
    EXPECT_THAT(std::get<1>(object.mask).at(0).at(0).x, testing::FloatNear(23, 1e-3));
    EXPECT_EQ(dataset.images[0].objects[0].has_mask(), object.mend == Mend::turned);
  }
}

TEST_F(OddLabels, ARunThatBeganWithoutMendsReadsItsDataAsItDidThen) {
  const auto literally = [](Source source) {
    source.is_literal = true;
    return load_dataset({source}).images.at(0).objects.at(10);
  };
  const std::string ids = "'image_id': 1, 'category_id': 1, ";
  EXPECT_TRUE(literally(coco(ids + "'bbox': [10, 30, 20, -25]")).dropped);
  EXPECT_TRUE(literally(coco(ids + "'bbox': [0, 0, 0, 0], 'segmentation': [[10, 5, 30, 5, 30, 30]]")).dropped);
  EXPECT_EQ(literally(coco(ids + "'bbox': [1, 2, 3, 4], 'attributes': {'rotation': 90}")).box, (Rect{1, 2, 4, 6}));
  EXPECT_TRUE(literally(voc("<name>cat</name>" + bndbox("30", "6", "11", "30"))).dropped);
  EXPECT_FALSE(
      literally(voc("<name>cat</name><polygon>1,1 9,1 9,9</polygon>" + bndbox("1", "1", "9", "9"))).has_mask());
}

TEST_F(OddLabels, NamesAreFoundHoweverTheyAreEncodedOrGiven) {
  const std::vector<std::string> files = {"e\u0301te\u0301/\u1112\u1161\u11AB.png",
                                          "\u00FC.png",
                                          "b c.png",
                                          "d.png",
                                          "e/f.png",
                                          "G.PNG",
                                          "h%20i.png",
                                          "j #1.png"};
  for (const std::string& file : files) add_image(file);
  EXPECT_EQ(found({"'file_name': '\u00E9t\u00E9/\uD55C.png'", "'file_name': 'u%CC%88.png'",
                   "'file_name': 'https://host.example/x/b%20c.png?token=a/b.jpg#top'",
                   "'file_name': '', 'coco_url': 'http://host.example/val/d.png'",
                   "'file_name': '/data/local-files/?d=set%2Fe%2Ff.png'", "'file_name': 'g.png'",
                   "'url': 's3://bucket/h%20i.png'", "'file_name': 'file:///C:/x/j%20%231.png'"}),
            files);
  folder.write("xml/u\u0308.xml", "<annotation>" + xml_object("e\u0301") + xml_object("\u00E9") + "</annotation>");
  const Dataset dataset = load_dataset({{folder / "xml", folder / "images", folder.write("list.txt", "\u00FC")}});
  EXPECT_THAT(dataset.classes, ElementsAre("\u00E9"));
  EXPECT_EQ(dataset.images.at(0).name, "\u00FC.png");
}

TEST_F(OddLabels, ANameNeverLeadsToAnotherFoldersImage) {
  for (const char* file : {"day1/a.png", "day1/b.png", "day2/c.png"}) add_image(file);
  EXPECT_THAT(found({"'file_name': 'x/day1/a.png'", "'file_name': 'x/a.png'"}), ElementsAre("day1/a.png", "a.png"));
  for (const std::string name : {"day2/a.png", "day2/b.png", "b.png"}) {
    EXPECT_THAT([&] { found({"'file_name': '" + name + "'"}); }, is_rejected(name + " is missing"));
  }
  fs::remove(folder / "images/a.png");
  EXPECT_THAT(found({"'file_name': 'b.png'", "'file_name': 'c.png'"}), ElementsAre("day1/b.png", "day2/c.png"));
  add_image("day2/b.png");
  EXPECT_THAT([&] { found({"'file_name': 'b.png'"}); }, is_rejected("could be day1/b.png or day2/b.png"));

  folder.write("xml/b.xml", "<annotation><folder>day2</folder><filename>b.png</filename></annotation>");
  EXPECT_EQ(load_dataset({{folder / "xml", folder / "images"}}).images.at(0).name, "day2/b.png");
}

TEST_F(OddLabels, AnnotationsInSubfoldersGetTheirOwnImagesOnce) {
  for (const std::string name : {"a", "day1/a", "day2/x/a"}) {
    add_image(name + ".png");
    folder.write("xml/" + name + ".xml", "<annotation><filename>a.png</filename>" + xml_object(name) + "</annotation>");
  }
  folder.write("xml/day2/settings.xml", "<project/>");
  const Source all{folder / "xml", folder / "images"};
  for (const Dataset& dataset :
       {load_dataset({all}), load_dataset({all, {folder / "xml/day1", folder / "images/day1"}})}) {
    ASSERT_EQ(dataset.images.size(), 3);
    for (const ImageRecord& image : dataset.images) {
      EXPECT_EQ(image.path, folder / "images" / (dataset.classes[image.objects.at(0).label] + ".png"));
    }
  }
  const Dataset truth = load_dataset({{folder / "xml"}});
  const fs::path results =
      folder.write("found.json", R"([{"file": "new/day1/a.png", "category": "a", "score": 1, "bbox": [1, 1, 5, 5]}])");
  EXPECT_EQ(truth.images[read_detections(results, truth).at(0).image].id.text, "day1/a");
}

TEST_F(OddLabels, AFewBrokenImagesAreLeftOutAndMoreAreRefused) {
  std::vector<std::string> names;
  const std::string png = read_file(folder / "images/a.png");
  for (int i = 0; i < 60; ++i) {
    std::ofstream(folder / fmt::format("images/{}.png", i)) << png;
    names.push_back(fmt::format("'file_name': '{}.png'", i));
  }
  fs::remove(folder / "images/1.png");
  fs::resize_file(folder / "images/2.png", 0);
  fs::resize_file(folder / "images/3.png", png.size() - 20);
  EXPECT_EQ(found(names).size(), 57);
  const Dataset dataset = load_dataset({{folder / "set.json", folder / "images"}});
  ASSERT_EQ(dataset.problems.size(), 3);
  for (int i = 0; i < 3; ++i) EXPECT_THAT(dataset.problems[i].cause, HasSubstr(fmt::format("{}.png", i + 1)));
  fs::remove(folder / "images/4.png");
  EXPECT_THAT([&] { found(names); }, is_rejected("4.png is missing", "4 of 60 images", "5%"));
}

TEST_F(OddLabels, DetectionsAreJoinedInAnySpellingAndTheRestAreCounted) {
  const Dataset dataset = coco_with("'bbox': [1, 2, 3, 4]");
  nlohmann::json results;
  for (const auto& [file, category] : std::vector<std::pair<std::string, std::string>>{
           {"A.PNG", "Cat"}, {"A.PNG", "cat"}, {"A.PNG", "dog"}, {"A.PNG", "dog"}, {"b.png", "cat"}}) {
    results.push_back({{"file", file}, {"category", category}, {"score", 1}, {"bbox", {1, 2, 3, 4}}});
  }
  std::vector<std::string> notes;
  EXPECT_EQ(read_detections(folder.write("found.json", results.dump()), dataset, &notes).size(), 2);
  EXPECT_THAT(notes, ElementsAre(testing::MatchesRegex("1 detections .* images: b.png"),
                                 testing::MatchesRegex("2 detections .* classes: dog"),
                                 HasSubstr("\"Cat\" are scored as \"cat\"")));
}

TEST_F(OddLabels, VocMatchesAtAnIouOfExactlyOneHalf) {
  folder.write("xml/a.xml", "<annotation>" + xml_object("cat", {1, 1, 20, 10}) + "</annotation>");
  const Dataset dataset = load_dataset({{folder / "xml"}});
  EXPECT_EQ(score(dataset, std::vector<Detection>{{0, 0, 1, {0, 0, 10, 10}}}).voc->ap50_12, 1);
  EXPECT_EQ(score(dataset, std::vector<Detection>{{0, 0, 1, {0, 0, 9.99, 10}}}).voc->ap50_12, 0);
}

TEST(SharedCases, AreReadAsTheyWereMeant) {
  CAIRN_REQUIRE_DATA();
  for (const auto& [name, images, objects, left_out] :
       std::vector<std::tuple<std::string, int, int, int>>{{"area_in_list", 6, 12, 0},
                                                           {"decomposed_names", 6, 12, 0},
                                                           {"empty_placeholder", 6, 10, 1},
                                                           {"nan_in_unused_field", 6, 12, 0},
                                                           {"object_without_class", 6, 12, 1},
                                                           {"reversed_corners", 6, 12, 0},
                                                           {"size_minus_one", 6, 12, 0},
                                                           {"url_for_name", 6, 12, 0},
                                                           {"voc_subfolders", 6, 12, 0},
                                                           {"voc_polygon", 5, 10, 1}}) {  // whose boxes have no mask
    SCOPED_TRACE(name);
    const fs::path root = data_path("cases") / name;
    const Dataset dataset =
        load_dataset({fs::exists(root / "images") ? Source{root / "labels.json", root / "images"} : voc_source(root)});
    EXPECT_EQ(dataset.images.size(), images);
    EXPECT_EQ(count_objects(dataset), objects);
    EXPECT_EQ(dataset.problems.size(), left_out);
  }
  for (const auto& [name, precision] : std::map<std::string, double>{{"area_in_list", 1},
                                                                     {"reversed_corners", 1},
                                                                     {"rotated_box", 1},
                                                                     {"url_for_name", 1},
                                                                     {"voc_subfolders", 0.337}}) {
    const fs::path root = data_path("cases") / name;
    const Dataset dataset = load_dataset({{root / (name == "voc_subfolders" ? "Annotations" : "labels.json")}});
    EXPECT_NEAR(*score(dataset, read_detections(root / "detections.json", dataset)).sets[0].figures[0], precision, 1e-3)
        << name;
  }
}

}  // namespace
}  // namespace cairn::test
