#include <numbers>

#include <nlohmann/json.hpp>
#include <yaml-cpp/binary.h>

#include "data/copies.h"
#include "data/limits.h"
#include "tests/support/label_folder.h"

namespace cairn::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

class LabelMe : public LabelFolder {
 protected:
  static std::string base64(const std::string& bytes) {
    return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }

  static json shape(const char* type, const char* points, const json& group = nullptr, const char* label = "cat") {
    return {{"label", label}, {"shape_type", type}, {"points", json::parse(points)}, {"group_id", group}};
  }

  static json file_of(const std::string& image,
                      const std::vector<json>& shapes = {shape("rectangle", "[[1,2],[30,40]]")}) {
    return {{"shapes", shapes},
            {"imagePath", image},
            {"imageData", nullptr},
            {"imageWidth", kSize.width},
            {"imageHeight", kSize.height}};
  }

  Dataset read(const std::vector<json>& shapes) {
    add_image("a.jpg");
    put("a.json", file_of("a.jpg", shapes).dump(2));
    return load();
  }

  static Rle drawn(const Object& object) { return rasterise(std::get<std::vector<Polygon>>(object.mask), kSize); }
};

TEST_F(LabelMe, IdenticalEmbeddedImagesAreCopies) {
  for (const auto& [name, shade] : {std::pair("cat", 10), {"dog", 10}, {"hen", 90}}) {
    json file = file_of(std::string(name) + ".png");
    file["imageData"] = base64(encoded("a.png", cv::Mat(kSize.height, kSize.width, CV_8U, cv::Scalar(shade))));
    put(std::string(name) + ".json", file.dump());
  }
  const Dataset dataset = load();
  ASSERT_EQ(dataset.images.size(), 3U);
  EXPECT_THAT(find_copies(std::array{dataset.images.data(), &dataset.images[1], &dataset.images[2]}).twin,
              ElementsAre(0, 0, 2));
}

TEST_F(LabelMe, PrefersAnImagesFileToItsEmbeddedCopy) {
  add_image("images/a.png");
  json file = file_of("../images/a.png");
  file["imageData"] = base64(read_file(folder_ / "images/a.png"));
  put("labels/a.json", file.dump());
  EXPECT_EQ(load().images.at(0).path.filename(), "a.png");
}

TEST_F(LabelMe, ReadsEachShape) {
  const std::vector<std::tuple<json, Rect, double>> cases = {
      {shape("rectangle", "[[30.5,40],[10,20]]"), {10, 20, 30.5, 40}, 410},
      {shape("rectangle", "[[10,20],[30,20],[30,40],[10,40]]"), {10, 20, 30, 40}, 400},
      {shape("polygon", "[[10,20],[30,20],[30,40]]"), {10, 20, 30, 40}, 200},
      {{{"label", "cat"}, {"points", {{10, 20}, {30, 20}, {30, 40}}}}, {10, 20, 30, 40}, 200},
      {shape("oriented_rectangle", "[[20,20],[30,30],[20,40],[10,30]]"), {10, 20, 30, 40}, 200},
      {shape("circle", "[[50,50],[56,58]]"), {40, 40, 60, 60}, 100 * std::numbers::pi}};
  for (const auto& [one, box, area] : cases) {
    const Object object = read({one}).images.at(0).objects.at(0);
    EXPECT_THAT(object.box, IsBox(box, 1e-4)) << one;
    EXPECT_NEAR(object.area, area, area / 100) << one;
    EXPECT_EQ(object.has_mask(), one.value("shape_type", "") != "rectangle");
  }
}

TEST_F(LabelMe, PutsEachPixelOfAMaskInItsPlace) {
  Dice dice;
  for (int round = 0; round < 20; ++round) {
    cv::Mat patch(2 + dice(12), 2 + dice(12), CV_8U);
    for (std::uint8_t& pixel : cv::Mat_<std::uint8_t>(patch)) pixel = dice(2);
    patch.data[0] = 1;
    const cv::Point origin(dice(150), dice(80));
    json mask = shape("mask", "[]");
    mask["points"] = {{origin.x, origin.y}, {origin.x + patch.cols - 1, origin.y + patch.rows - 1}};
    mask["mask"] = base64(encoded("a.png", patch));
    cv::Mat expected = cv::Mat::zeros(kSize.height, kSize.width, CV_8U);
    patch.copyTo(expected(cv::Rect(origin, patch.size())));
    for_each_stretch(drawn(read({mask}).images.at(0).objects.at(0)),
                     [&](int x, int y0, int y1) { expected(cv::Rect(x, y0, 1, y1 - y0)) ^= 1; });
    EXPECT_EQ(cv::countNonZero(expected), 0) << round;
  }
}

TEST_F(LabelMe, JoinsAGroupAndNamesWhatIsNoObject) {
  const Dataset dataset =
      read({shape("polygon", "[[0,0],[10,0],[10,10],[0,10]]", 0, "sofa"), shape("rectangle", "[[1,1],[5,5]]", 0),
            shape("polygon", "[[50,0],[60,0],[60,10],[50,10]]", 0, "sofa"), shape("rectangle", "[[1,1],[5,5]]"),
            shape("point", "[[1,1]]"), shape("polygon", "[[1,1],[5,5],[9,1]]", nullptr, "__ignore__"),
            shape("polygon", "[[1,1],[5,5]]")});
  EXPECT_THAT(dataset.classes, ElementsAre("cat", "sofa"));
  ASSERT_EQ(count_objects(dataset), 3);
  const Object& sofa = dataset.images[0].objects[0];
  EXPECT_EQ(sofa.label, 1);
  EXPECT_THAT(sofa.box, IsBox(Rect{0, 0, 60, 10}, 0));
  EXPECT_EQ(area(drawn(sofa)), 200);
  EXPECT_THAT(problems_of(dataset),
              AllOf(HasSubstr("shape 5 (cat): points and lines"), HasSubstr("shape 6 (__ignore__)"),
                    HasSubstr("shape 7 (cat): a polygon with 2 points")));
}

TEST_F(LabelMe, FindsItsImageBesideItOrInsideIt) {
  for (const char* stem : {"a", "b", "c"}) add_image(fmt::format("apart/images/{}.jpg", stem));
  put("apart/json/a.json", file_of("..\\images\\a.jpg").dump());
  put("apart/json/b.JSON", "\xEF\xBB\xBF" + file_of(R"(C:\Users\me\b.JPG)").dump());
  put("apart/json/c.json", file_of("a.jpg").dump());
  put("apart/json/settings.json", "{broken");
  EXPECT_THAT(found("apart"), ElementsAre("train: json images"));
  EXPECT_EQ(load("apart").images.at(2).path.filename(), "c.jpg");

  json embedded = file_of("a.png");
  embedded["imageData"] = base64(encoded("a.png", cv::Mat(kSize.height, kSize.width, CV_8UC3, cv::Scalar(1, 2, 3))));
  put("inside/train/a.json", embedded.dump());
  put("inside/val/a.json", embedded.dump());
  add_image("inside/train/a.png", {20, 10});
  EXPECT_THAT(found("inside"), ElementsAre("train: train train", "val: val val"));
  const Image image = read_image(load("inside").images.at(0).path, ChannelOrder::rgb);
  EXPECT_EQ(image.size, kSize);
  EXPECT_EQ(*image.pixels, 3);
}

TEST_F(LabelMe, RefusesDamagedFilesAndInputPastItsLimits) {
  const std::string points = "[" + repeated("[1,2]", kMaxPointsInObject / 2 + 1, ",") + "]";
  const json half = shape("polygon", points.c_str(), 1);
  EXPECT_THAT([&] { read({half, half}); }, is_rejected("a.json", "limit of 100000 points"));
  read({shape("rectangle", "[[1,2],[30,40]]")});
  add_image("b.jpg");
  put("b.json", "");
  EXPECT_THAT([&] { load(); }, is_rejected("b.json", "empty or cut short"));
}

}  // namespace
}  // namespace cairn::test
