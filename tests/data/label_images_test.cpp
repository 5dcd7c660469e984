#include <opencv2/imgproc.hpp>

#include "tests/support/label_folder.h"

namespace cairn::test {
namespace {

using testing::ElementsAre;

class LabelImages : public LabelFolder {
 protected:
  // The nth value fills a square of 10 pixels at x = 20 n.
  static cv::Mat squares(const std::vector<cv::Scalar>& values, int type = CV_8U, const cv::Scalar& background = 0) {
    cv::Mat labels(kSize.height, kSize.width, type, background);
    for (int i = 0; i < std::ssize(values); ++i) labels(cv::Rect(20 * i, 5, 10, 10)) = values[i];
    return labels;
  }

  Dataset read(const cv::Mat& labels, const std::string& extension = ".png") {
    fs::remove_all(folder_ / "masks");
    add_image("images/a.jpg");
    put("masks/a" + extension, encoded("a" + extension, labels));
    return load();
  }

  static cv::Mat drawn(const Rle& mask) {
    cv::Mat pixels = cv::Mat::zeros(mask.size.height, mask.size.width, CV_8U);
    for_each_stretch(mask, [&](int x, int y0, int y1) { pixels(cv::Rect(x, y0, 1, y1 - y0)) = 255; });
    return pixels;
  }
};

TEST_F(LabelImages, AreNeverTakenForTheImagesOfOthers) {
  for (const std::string day : {"day1", "day2"}) {
    add_image(fs::path("images") / day / "1.png");
    put(fs::path("masks") / day / "1.png", encoded("1.png", squares({1, 2})));
  }
  EXPECT_THAT(found(), ElementsAre("train: masks/day1 images/day1", "train: masks/day2 images/day2"));
}

TEST_F(LabelImages, ReadsEachDepthAndColours) {
  for (const auto& [labels, extension] : {std::pair(squares({1, 2}), ".png"),
                                          {squares({128, 255}), ".png"},
                                          {squares({1, 2, 255}), ".png"},
                                          {squares({256, 257}, CV_16U), ".png"},
                                          {squares({1, 65535}, CV_16U), ".TIF"},
                                          {squares({1, 70000}, CV_32F), ".tiff"},
                                          {squares({{0, 0, 9}, {9, 0, 9}}, CV_8UC3), ".png"},
                                          {squares({255, 255}), ".png"},
                                          {squares({1, 1}), ".tif"}}) {
    const std::vector<Object> objects = read(labels, extension).images.at(0).objects;
    ASSERT_EQ(objects.size(), 2) << labels(cv::Rect(0, 5, 1, 1));
    EXPECT_THAT(objects[0].box, IsBox(Rect{0, 5, 10, 15}, 0));
    EXPECT_THAT(objects[1].box, IsBox(Rect{20, 5, 30, 15}, 0));
    EXPECT_EQ(objects[1].area, 100);
  }
  EXPECT_THAT(read(squares({1, 2, 1})).images.at(0).objects.at(0).box, IsBox(Rect{0, 5, 50, 15}, 0));
}

TEST_F(LabelImages, MasksAndTheirPiecesAreThoseThatOpenCvFinds) {
  Dice dice;
  for (int round = 0; round < 200; ++round) {
    cv::Mat_<int> labels(1 + dice(12), 1 + dice(12));
    for (int& label : labels) label = dice(4);
    const std::map<int, Rle> masks = masks_by_label({labels[0], labels.total()}, {labels.cols, labels.rows});
    for (int value = 1; value < 4; ++value) {
      const cv::Mat expected = labels == value;
      ASSERT_EQ(masks.contains(value), cv::countNonZero(expected) > 0);
      if (!masks.contains(value)) continue;
      ASSERT_EQ(cv::countNonZero(drawn(masks.at(value)) != expected), 0);
      cv::Mat_<int> numbers;
      const std::vector<Rle> pieces = connected_pieces(masks.at(value));
      ASSERT_EQ(std::ssize(pieces), cv::connectedComponents(expected, numbers, 8) - 1);
      for (const Rle& piece : pieces) {
        const int number = static_cast<int>(std::lround(cv::mean(numbers, drawn(piece))[0]));
        ASSERT_EQ(cv::countNonZero(drawn(piece) != (numbers == number)), 0);
      }
    }
  }
}

TEST_F(LabelImages, FindsEachLayout) {
  const std::vector<std::tuple<std::string, std::string, std::string>> layouts = {
      {"PNGImages/a.png", "PedMasks/a_mask.png", "train: PedMasks PNGImages"},
      {"Training - Images/a.tif", "Training - Masks/a.tif", "train: Training - Masks Training - Images"},
      {"train/000_img.png", "train/000_masks.png", "train: train train"},
      {"a.tif", "a_cp_masks.png", "train: . ."},
      {"a.png", "labels/a.png", "train: labels ."},
      {"x/img_1.png", "y/mask_1.png", "train: y x"},
      {"images/train/a.png", "masks/train/a.png", "train: masks/train images/train"}};
  for (const auto& [image, mask, source] : layouts) {
    const fs::path root = std::to_string(images_);
    add_image(root / image);
    put(root / mask, encoded(mask, squares({1, 2})));
    EXPECT_THAT(found(root), ElementsAre(source));
    const Dataset dataset = load(root);
    ASSERT_EQ(dataset.images.size(), 1);
    EXPECT_TRUE(fs::equivalent(dataset.images[0].path, folder_ / root / image));
  }
}

TEST_F(LabelImages, RefusesWhatMarksNoInstances) {
  EXPECT_THAT([&] { read(squares({1, 2, 1, 2, 1, 2})); }, is_rejected("2 of 2 values", "may stand for classes"));
  EXPECT_THAT([&] { read(squares({2, 3}, CV_8U, 1)); }, is_rejected("a.png", "the background must be 0"));
  EXPECT_THAT([&] { read(squares({1, 2}).rowRange(0, 50)); }, is_rejected("a.png", "200x100", "200x50"));
  cv::Mat noise(kSize.height, kSize.width, CV_8U);
  cv::RNG(1).fill(noise, cv::RNG::UNIFORM, 0, 256);
  EXPECT_THAT([&] { read(noise); }, is_rejected("no labels"));
  EXPECT_THAT([&] { load_dataset({{folder_ / "masks", folder_ / "images"}}); }, is_rejected("looks like a photograph"));
}

}  // namespace
}  // namespace cairn::test
