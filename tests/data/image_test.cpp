#include "data/image/image.h"

#include <opencv2/imgcodecs.hpp>

#include "data/draw/draw.h"
#include "data/draw/sample.h"
#include "data/image/resize.h"
#include "data/loader/batch.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::vector<int> pixel_at(const Image& image, int x, int y) {
  const std::uint8_t* pixel = image.pixels.get() + 3 * (y * image.size.width + x);
  return {pixel, pixel + 3};
}

std::string with_orientation(std::string jpeg, char orientation) {
  return jpeg.insert(2, "\xFF\xE1\0\x22"s + "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0"s + orientation +
                            std::string(7, '\0'));
}

TEST(Image, GreyAlphaAnd16BitsBecomeThreeBytes) {
  const TempFolder folder;
  const auto first_pixel = [&](const char* name, int type, const cv::Scalar& value) {
    cv::imwrite((folder / name).string(), cv::Mat(2, 3, type, value));
    EXPECT_EQ(read_image_size(folder / name), (Size{3, 2}));
    return pixel_at(read_image(folder / name, ChannelOrder::rgb), 0, 0);
  };
  EXPECT_THAT(first_pixel("grey.jpg", CV_8UC1, {128}), ElementsAre(128, 128, 128));
  EXPECT_THAT(first_pixel("alpha.png", CV_8UC4, {1, 2, 3, 40}), ElementsAre(3, 2, 1));
  EXPECT_THAT(first_pixel("deep.png", CV_16UC3, {0, 100 * 257, 65535}), ElementsAre(255, 100, 0));
  EXPECT_THAT(first_pixel("deep.tif", CV_16UC1, {100 * 257}), ElementsAre(100, 100, 100));
  EXPECT_THAT(first_pixel("plain.bmp", CV_8UC3, {1, 2, 3}), ElementsAre(3, 2, 1));
  EXPECT_THAT(pixel_at(read_image(folder / "plain.bmp", ChannelOrder::bgr), 2, 1), ElementsAre(1, 2, 3));
}

// 8x8 pixels of CMYK (0, 128, 255, 51), which Pillow converts to RGB (204, 102, 0).
TEST(Image, CmykBecomesRgb) {
  const std::string hex =
      "ffd8ffee000e41646f626500640000000000ffdb004300" + repeated("01", 64) +
      "ffc000140800080008044311004d11005911004b1100ffc4001600010101000000000000000000000000000a040b"
      "ffc40014100100000000000000000000000000000000ffda000e0443004d0059004b00003f007f09d9ff009303ffd9";
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  const TempFolder folder;
  const auto near = [](int value) { return testing::AllOf(testing::Ge(value - 1), testing::Le(value + 1)); };
  EXPECT_THAT(pixel_at(read_image(folder.write("a.jpg", bytes), ChannelOrder::rgb), 0, 0),
              ElementsAre(near(204), near(102), near(0)));
}

// The answers are those of Pillow's exif_transpose, for the blocks 012 over 345.
TEST(Image, TurnsUprightByEveryExifOrientation) {
  const TempFolder folder;
  write_image(folder / "a.jpg", make_image({24, 16}, [](int x, int y, int) { return 20 + 40 * (y / 8 * 3 + x / 8); }));
  const std::array answers = {"012345", "210543", "543210", "345012", "031425", "304152", "524130", "251403"};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const fs::path path = folder.write("b.jpg", with_orientation(read_file(folder / "a.jpg"), orientation));
    const Image image = read_image(path, ChannelOrder::rgb);
    EXPECT_EQ(read_image_size(path), image.size);
    std::string blocks;
    for (int y = 4; y < image.size.height; y += 8) {
      for (int x = 4; x < image.size.width; x += 8) blocks += std::to_string(pixel_at(image, x, y)[0] / 40);
    }
    EXPECT_EQ(blocks, answers[orientation - 1]);
  }
}

TEST(Image, ARotatedPhotographMatchesItsUprightTwin) {
  CAIRN_REQUIRE_DATA();
  const auto upright = bytes_of(read_image(data_path("exports/exif/Landscape_1.jpg"), ChannelOrder::rgb));
  const auto turned = bytes_of(read_image(data_path("exports/exif/Landscape_6.jpg"), ChannelOrder::rgb));
  EXPECT_EQ(read_image_size(data_path("exports/exif/Landscape_6.jpg")),
            read_image_size(data_path("exports/exif/Landscape_1.jpg")));
  EXPECT_LT(cv::norm(upright, turned, cv::NORM_L1) / upright.size(), 5);
}

TEST(Image, EveryTruncationIsRefusedAndATrailerIsNot) {
  const TempFolder folder;
  for (const char* name : {"a.jpg", "a.png", "a.webp"}) {
    const fs::path path = folder / name;
    write_image(path, noise_image({9, 7}));
    const std::string bytes = read_file(path);
    folder.write(name, bytes + "appended by a camera");
    EXPECT_EQ(read_image(path, ChannelOrder::rgb).size, (Size{9, 7}));
    for (std::size_t size = bytes.size(); size-- > 0;) {
      fs::resize_file(path, size);
      ASSERT_THAT([&] { read_image_size(path); }, is_rejected(name)) << size;
      ASSERT_THAT([&] { read_image(path, ChannelOrder::rgb); }, is_rejected(name)) << size;
    }
  }
}

TEST(Image, RefusesWhatIsNoImageOrTooLarge) {
  const TempFolder folder;
  const auto reading = [&](const std::string& bytes) {
    return [path = folder.write("a.png", bytes)] { read_image(path, ChannelOrder::rgb); };
  };
  EXPECT_THAT(reading("<html>Not found</html>"), is_rejected("a.png", "not a JPEG"));
  EXPECT_THAT(reading("P6 60000 60000 255 "), is_rejected("a.png"));
  write_image(folder / "b.png", noise_image({2, 2}));
  EXPECT_THAT(reading(read_file(folder / "b.png").replace(16, 8, "\0\0\xF0\0\0\0\xF0\0"s)),
              is_rejected("a.png", "61440x61440", "limit"));
  EXPECT_THAT([&] { write_image(folder / "c.txt", noise_image({2, 2})); }, is_rejected("c.txt"));
}

TEST(Image, ListsFoldersInOrderWithoutHiddenFiles) {
  const TempFolder folder;
  for (const char* name : {"b.JPG", "a/c.png", "._b.JPG", ".cache/d.jpg", "notes.txt"}) folder.write(name, "");
  EXPECT_THAT(list_images({folder / "notes.txt", folder.path()}),
              ElementsAre(folder / "notes.txt", folder / "a/c.png", folder / "b.JPG"));
  EXPECT_THAT([&] { list_images({folder / "absent"}); }, is_rejected("absent"));
}

TEST(Image, FollowsLinksToEachFolderOnce) {
  const TempFolder folder;
  for (const char* name : {"in/b/a.png", "elsewhere/c.pnm", "beside.png"}) folder.write(name, "");
  for (const auto& [link, target] : std::map<std::string, std::string>{
           {"a", "b"}, {"b/loop", ".."}, {"up", ".."}, {"x", "../elsewhere"}, {"y", "../elsewhere"}, {"z", "z"}}) {
    fs::create_directory_symlink(target, folder / "in" / link);
  }
  EXPECT_THAT(list_images({folder / "in"}), ElementsAre(folder / "in/b/a.png", folder / "in/x/c.pnm"));
}

TEST(Resize, GivesPillowsBytes) {
  struct Case {
    Size from;
    Size to;
    std::uint32_t digest;
  };
  for (const Case& one : std::vector<Case>{{{64, 48}, {107, 80}, 3867538005U},
                                           {{97, 61}, {40, 25}, 2323546204U},
                                           {{50, 50}, {50, 50}, 2308012054U},
                                           {{200, 30}, {13, 77}, 3514639699U},
                                           {{1, 1}, {5, 3}, 2095347836U},
                                           {{3, 2}, {1, 1}, 702747526U},
                                           {{90, 60}, {30, 20}, 646382083U},
                                           {{640, 48}, {384, 29}, 1597796642U}}) {
    std::vector<std::uint8_t> out(one.to.width * one.to.height * 3);
    resize_image(noise_image(one.from), one.to, false, out.data(), one.to.width);
    EXPECT_EQ(digest(out), one.digest) << one.from.width;
  }
}

TEST(Resize, ChoosesDetectron2sSizes) {
  EXPECT_EQ(resized_size({640, 480}, 800, 1333), (Size{1067, 800}));
  EXPECT_EQ(resized_size({500, 333}, 672, 1333), (Size{1009, 672}));
  EXPECT_EQ(resized_size({1000, 200}, 800, 1333), (Size{1333, 267}));
  EXPECT_EQ(resized_size({427, 640}, 704, 1333), (Size{704, 1055}));
}

TEST(Resize, ATestImageFitsItsShapesAndMapsBack) {
  const TempFolder folder;
  const InputOptions input{.test_short_side = 40, .max_side = 100, .pad_to = 32};
  EXPECT_THAT(test_shapes(input), ElementsAre(Size{128, 64}, Size{64, 128}));
  write_image(folder / "a.png", noise_image({10, 50}));
  const TestImage image = load_test_image(folder / "a.png", input);
  EXPECT_THAT(image.batch.sizes, ElementsAre(20, 100));
  EXPECT_EQ((Size{image.batch.width, image.batch.height}), (Size{32, 128}));
  EXPECT_EQ(image.to_original({-4, 10, 8, 120}), (Rect{0, 5, 4, 50}));
}

TEST(Draw, MarksTheBoxAndTheMaskAndNothingElse) {
  const Image grey = make_image({120, 100}, [](int, int, int) { return 90; });
  const Polygon triangle = {{20, 30}, {80, 30}, {20, 90}};
  const std::vector<Detection> found = {{0, 0, 0.9, {20, 30, 80, 90}, rasterise({&triangle, 1}, {120, 100})},
                                        {0, 0, 0.5, {-1e9, -5, 3, 3}, Rle{{120, 100}, {12000}}}};
  const Image picture = draw_detections(grey, found, std::vector{"café"s});
  ASSERT_EQ(picture.size, (Size{480, 400}));
  const auto is_marked = [&](int x, int y) { return pixel_at(picture, 4 * x, 4 * y) != std::vector{90, 90, 90}; };
  EXPECT_TRUE(is_marked(30, 40) && is_marked(80, 80) && is_marked(25, 28));
  EXPECT_FALSE(is_marked(70, 80) || is_marked(100, 50));
}

TEST(Sample, IsSoundDataWhoseMasksCoverItsShapes) {
  const TempFolder folder;
  write_sample_data(folder.path(), 0);
  EXPECT_EQ(load_dataset({{folder / "train.json", folder / "images"}}).images.size(), 400);
  const Dataset val = load_dataset({{folder / "val.json", folder / "images"}});
  EXPECT_THAT(val.classes, ElementsAre("circle", "square", "triangle"));
  EXPECT_EQ(val.images.size(), 60);
  EXPECT_TRUE(val.problems.empty());
  for (const ImageRecord& record : val.images) {
    const Image image = read_image(record.path, ChannelOrder::rgb);
    ASSERT_FALSE(record.objects.empty());
    for (const Object& object : record.objects) {
      int dark = 0;
      for_each_stretch(rasterise(std::get<1>(object.mask), record.size), [&](int x, int y0, int y1) {
        for (int y = y0; y < y1; ++y) dark += std::ranges::min(pixel_at(image, x, y)) < 160;
      });
      ASSERT_NEAR(dark / object.area, 1, 0.1);
    }
  }
}

}  // namespace
}  // namespace cairn::test
