#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>

#include "data/image/image.h"
#include "tests/support/fixtures.h"

namespace cairn::test {
namespace {

using Kind = PixelRange::Kind;

// A ramp from `low` in the first column to `high` in the last.
cv::Mat ramp(int depth, double low, double high) {
  cv::Mat_<double> values(40, 256);
  for (int x = 0; x < 256; ++x) values.col(x) = low + (high - low) * x / 255;
  cv::Mat pixels;
  values.convertTo(pixels, depth);
  return pixels;
}

// Of one row of a ramp, the greatest distance from 0, 1, ... 255.
double ramp_error(const cv::Mat& bytes) { return cv::norm(bytes.row(20), ramp(CV_8U, 0, 255).row(20), cv::NORM_INF); }

std::vector<fs::path> save(const TempFolder& folder, const std::vector<cv::Mat>& images) {
  std::vector<fs::path> paths;
  for (const cv::Mat& image : images) {
    cv::imwrite(paths.emplace_back(folder / fmt::format("{}.tif", paths.size())), image);
  }
  return paths;
}

TEST(Range, AnyBandOfAnyDepthFillsEightBits) {
  for (const auto& [depth, low, high] : std::vector<std::tuple<int, double, double>>{{CV_16U, 0, 255},
                                                                                     {CV_16U, 0, 4095},
                                                                                     {CV_16U, 0, 65535},
                                                                                     {CV_16U, 29000, 29510},
                                                                                     {CV_16S, -1024, 3056},
                                                                                     {CV_32S, 1e9, 1e9 + 255},
                                                                                     {CV_32F, 0, 1},
                                                                                     {CV_32F, -1, 1},
                                                                                     {CV_32F, 293.15, 295.15},
                                                                                     {CV_64F, 1e-12, 3e-12}}) {
    EXPECT_EQ(ramp_error(to_eight_bits(ramp(depth, low, high), kOwnRange)), 0) << low << ' ' << high;
  }
}

TEST(Range, EveryContainerShowsTwelveBits) {
  const TempFolder folder;
  for (const char* name : {"a.png", "a.tif", "a.pgm", "a.pfm"}) {
    cv::imwrite(folder / name, ramp(CV_16U, 0, 4095));
    const Image image = read_image(folder / name, ChannelOrder::rgb);
    cv::Mat green;
    cv::extractChannel(cv::Mat(40, 256, CV_8UC3, image.pixels.get()), green, 1);
    EXPECT_EQ(ramp_error(green), 0) << name;
  }
}

TEST(Range, HotPixelsAndMissingValuesHideNothing) {
  for (const double stray : {65535.0, 40000.0, 3.0, 1e30, double{NAN}, double{INFINITY}, -double{INFINITY}}) {
    cv::Mat pixels = ramp(CV_32F, 29000, 29510);
    pixels({7, 0, 5, 5}) = stray;
    const cv::Mat bytes = to_eight_bits(pixels, kOwnRange);
    EXPECT_LE(ramp_error(bytes), stray == 65535 ? 52 : 0) << stray;  // a fill value gets a fifth of the range
    EXPECT_EQ(bytes.at<std::uint8_t>(0, 7), stray > 30000 ? 255 : 0) << stray;
  }
  for (const double border : {0.0, -9999.0, -3.4e38}) {
    cv::Mat pixels = ramp(CV_32F, 29000, 29510);
    pixels.rowRange(0, 15) = border;
    const cv::Mat bytes = to_eight_bits(pixels, kOwnRange);
    EXPECT_EQ(bytes.at<std::uint8_t>(0, 0), 0);
    EXPECT_NEAR(bytes.at<std::uint8_t>(20, 0), 51, 1);
    EXPECT_EQ(bytes.at<std::uint8_t>(20, 255), 255);
  }
}

TEST(Range, ASmallObjectOnAnEvenGroundShows) {
  cv::Mat pixels(200, 200, CV_16U, 30000);
  pixels({9, 9, 3, 3}) = 30040;
  EXPECT_EQ(cv::sum(to_eight_bits(pixels, kOwnRange))[0], 9 * 255);
}

TEST(Range, AFixedOneClipsAndNoneKeepsTheHighByte) {
  const cv::Mat_<std::uint16_t> values({1, 6}, {0, 255, 256, 1000, 1510, 65535});
  const auto bytes = [&](const PixelRange& range) { return std::vector<int>(to_eight_bits(values, range)); };
  EXPECT_THAT(bytes({Kind::fixed, 500, 1520}), testing::ElementsAre(0, 0, 0, 125, 253, 255));
  EXPECT_THAT(bytes({}), testing::ElementsAre(0, 0, 1, 3, 5, 255));
}

TEST(Range, IsMeasuredOverASet) {
  const auto measured = [](const std::vector<cv::Mat>& images) {
    const TempFolder folder;
    std::vector<fs::path> paths = save(folder, images);
    paths.push_back(folder.write("damaged.tif", "II*"));
    return measure_range(paths);
  };
  const cv::Mat photograph = ramp(CV_8U, 0, 255);
  const cv::Mat blank(4, 4, CV_16U, 9);
  EXPECT_EQ(measured({photograph}), PixelRange{Kind::eight_bit});
  EXPECT_EQ(measured({ramp(CV_16U, 400, 900), ramp(CV_16U, 900, 3600), blank}), (PixelRange{Kind::fixed, 0, 4095}));
  EXPECT_EQ(measured({ramp(CV_16U, 29000, 29500), ramp(CV_16U, 29200, 29900)}),
            (PixelRange{Kind::fixed, 29000, 29900}));
  cv::Mat sparse = ramp(CV_16U, 90, 110);
  sparse({9, 9, 4, 4}) = 3000;
  EXPECT_EQ(measured({sparse, ramp(CV_16U, 90, 3000)}), (PixelRange{Kind::fixed, 0, 4095}));
  EXPECT_EQ(measured({ramp(CV_16U, 20000, 20300), ramp(CV_16U, 31000, 31300)}), kOwnRange);
  EXPECT_EQ(measured({ramp(CV_16U, 0, 4095), ramp(CV_32F, 0, 1)}), kOwnRange);
  EXPECT_EQ(measured({photograph, photograph, ramp(CV_16U, 0, 4095)}), kOwnRange);
}

TEST(Range, FindsAnImageThatItHides) {
  const TempFolder folder;
  const std::vector<fs::path> paths = save(folder, {ramp(CV_8U, 0, 9), ramp(CV_32F, 0, 1), ramp(CV_16U, 0, 4095)});
  EXPECT_EQ(find_hidden_image(paths, {}), paths[2]);
  EXPECT_EQ(find_hidden_image(paths, {Kind::fixed, 0, 4095}), paths[1]);
  EXPECT_EQ(find_hidden_image(paths, {Kind::fixed, 0, 1}), paths[2]);
  EXPECT_EQ(find_hidden_image(paths, kOwnRange), "");
}

}  // namespace
}  // namespace cairn::test
