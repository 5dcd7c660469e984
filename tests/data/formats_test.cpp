// What holds for all formats.

#include <ranges>

#include <nlohmann/json.hpp>

#include "tests/support/label_folder.h"

namespace cairn::test {
namespace {

using nlohmann::json;
using Formats = LabelFolder;

TEST_F(Formats, OneSetGivesTheSameBoxesInEach) {
  const std::vector<std::string> classes = {"ant", "bee", "wasp"};
  Dice dice;
  std::vector<ImageRecord> truth;
  json coco = {{"annotations", json::array()}};
  for (int label = 0; label < 3; ++label) coco["categories"].push_back({{"id", label + 7}, {"name", classes[label]}});
  put("yolo/classes.txt", "ant\nbee\nwasp\n");
  for (int image = 10; image < 30; ++image) {
    const auto [width, height] = truth.emplace_back(ImageRecord{.size = {100 + dice(400), 100 + dice(400)}}).size;
    const std::string name = fmt::format("{}.png", image);
    for (const fs::path format : {"coco", "voc", "yolo", "labelme"}) add_image(format / name, {width, height});
    coco["images"].push_back({{"id", image}, {"file_name", name}});
    std::string voc;
    std::string yolo;
    json shapes = json::array();
    for (int count = dice(6); count > 0; --count) {
      const auto [x, y] = std::array{dice(100 * (width - 50)) / 100.0, dice(100 * (height - 50)) / 100.0};
      const auto [w, h] = std::array{3 + dice(4700) / 100.0, 3 + dice(4700) / 100.0};
      const int label = dice(3);
      truth.back().objects.push_back({.box = {x, y, x + w, y + h}, .label = label});
      coco["annotations"].push_back({{"image_id", image}, {"category_id", label + 7}, {"bbox", {x, y, w, h}}});
      voc += xml_object(classes[label], {std::round(x) + 1, std::round(y) + 1, std::round(x + w), std::round(y + h)});
      yolo += fmt::format("{} {:.6f} {:.6f} {:.6f} {:.6f}\n", label, (x + w / 2) / width, (y + h / 2) / height,
                          w / width, h / height);
      shapes.push_back({{"label", classes[label]}, {"shape_type", "rectangle"}, {"points", {{x + w, y}, {x, y + h}}}});
    }
    put(fmt::format("voc/{}.xml", image), "<annotation>" + voc + "</annotation>");
    put(fmt::format("yolo/{}.txt", image), yolo);
    put(fmt::format("labelme/{}.json", image), json{{"shapes", shapes}, {"imagePath", name}}.dump());
  }
  put("coco/labels.json", coco.dump());

  // YOLO's six decimals place a centre and half a side, in at most 500 pixels.
  for (const auto& [format, rounding] :
       {std::pair("coco", 1e-9), {"voc", 0.5 + 1e-9}, {"yolo", 500 * 0.75e-6}, {"labelme", 1e-9}}) {
    SCOPED_TRACE(format);
    const Dataset dataset = load(format);
    ASSERT_EQ(dataset.classes, classes);
    ASSERT_EQ(dataset.images.size(), truth.size());
    for (const std::vector<Id>& ids : dataset.category_ids) EXPECT_EQ(ids.size(), 1);
    for (const auto [image, expected] : std::views::zip(dataset.images, truth)) {
      ASSERT_EQ(image.objects.size(), expected.objects.size());
      for (const auto [object, true_object] : std::views::zip(image.objects, expected.objects)) {
        EXPECT_EQ(object.label, true_object.label);
        EXPECT_THAT(object.box, IsBox(true_object.box, rounding));
      }
    }
  }
}

TEST_F(Formats, OneThatIsNotReadIsNamedWithTheExportToChoose) {
  const std::vector<std::array<std::string, 4>> files = {
      {"annotations.xml", R"(<annotations><version>1.1</version><image name="a.jpg"/></annotations>)", "CVAT",
       "COCO 1.0"},
      {"project-1.json", R"([{"annotations": [{"result": [{"from_name": "label"}]}]}])", "Label Studio", "as COCO"},
      {"via.json", R"({"a.jpg1": {"filename": "a.jpg", "regions": [{"shape_attributes": {}}]}})", "VIA", "COCO format"},
      {"_annotations.CSV", "filename;class;xmin;ymin;xmax;ymax\na.jpg;cat;1;2;3;4\n", "CSV",
       "COCO, Pascal VOC or YOLO"},
      {"export.zip", "PK", "an archive", "unpack it"}};
  add_image("a.jpg");
  for (const auto& [name, text, format, remedy] : files) {
    const fs::path file = put(name, text);
    EXPECT_THAT([&] { found(); }, is_rejected(name, format, remedy));
    EXPECT_THAT([&] { load_dataset({{file, folder_.path()}}); }, is_rejected(name, format, remedy));
    EXPECT_THAT([&] { load_dataset({{folder_.path(), folder_.path()}}); }, is_rejected(name, format, remedy));
    fs::remove(file);
  }
  EXPECT_THAT([&] { found(); }, is_rejected("no labels", "COCO, VOC, LabelMe, YOLO"));
}

}  // namespace
}  // namespace cairn::test
