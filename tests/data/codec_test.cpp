#include <ranges>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <tiffio.h>

#include "data/image/image.h"
#include "tests/support/fixtures.h"

// tests/peer/test_images.py compares orientations, modes and alpha with Pillow's.
namespace cairn::test {
namespace {

using namespace std::string_literals;

cv::Mat mat_of(const Image& image) {
  return cv::Mat(image.size.height, image.size.width, CV_8UC3, image.pixels.get()).clone();
}

bool are_equal(const cv::Mat& a, const cv::Mat& b) {
  return a.size() == b.size() && a.type() == b.type() && cv::norm(a, b, cv::NORM_INF) == 0;
}

cv::Mat random_mat(cv::Size size, int type, double low, double high) {
  cv::Mat pixels(size, type);
  cv::RNG(1).fill(pixels, cv::RNG::UNIFORM, low, high);
  return pixels;
}

std::string encoded(const std::string& extension, const cv::Mat& pixels, const std::vector<int>& options = {}) {
  std::vector<std::uint8_t> bytes;
  cv::imencode(extension, pixels, bytes, options);
  return {bytes.begin(), bytes.end()};
}

cv::Mat decoded_by_opencv(const std::string& bytes) {
  return cv::imdecode(std::vector<std::uint8_t>(bytes.begin(), bytes.end()), cv::IMREAD_COLOR);
}

cv::Mat decoded(const std::string& bytes) { return mat_of(decode_image(bytes, ChannelOrder::bgr, PixelRange{})); }

struct TiffLayout {
  int photometric = PHOTOMETRIC_MINISBLACK;
  int format = SAMPLEFORMAT_UINT;
  bool is_tiled = false;
  bool is_planar = false;
  int subfile = 0;
};

// Adds a page, big-endian. Strips have 16 rows, and tiles are 16 by 16.
void append_page(const fs::path& path, const cv::Mat& pixels, const TiffLayout& layout = {}) {
  TIFF* tiff = TIFFOpen(path.c_str(), "ab");
  const std::vector<std::uint16_t> palette(256, 999);
  for (const auto& [tag, value] : std::vector<std::pair<int, int>>{
           {TIFFTAG_IMAGEWIDTH, pixels.cols},
           {TIFFTAG_IMAGELENGTH, pixels.rows},
           {TIFFTAG_SAMPLESPERPIXEL, pixels.channels()},
           {TIFFTAG_BITSPERSAMPLE, static_cast<int>(8 * pixels.elemSize1())},
           {TIFFTAG_SAMPLEFORMAT, layout.format},
           {TIFFTAG_PHOTOMETRIC, layout.photometric},
           {TIFFTAG_PLANARCONFIG, layout.is_planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
           {TIFFTAG_SUBFILETYPE, layout.subfile},
           {layout.is_tiled ? TIFFTAG_TILEWIDTH : TIFFTAG_ROWSPERSTRIP, 16},
           {layout.is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, 16}}) {
    TIFFSetField(tiff, tag, value);
  }
  if (layout.photometric == PHOTOMETRIC_PALETTE) {
    TIFFSetField(tiff, TIFFTAG_COLORMAP, palette.data(), palette.data(), palette.data());
  }
  std::vector<cv::Mat> planes{pixels};
  if (layout.is_planar) cv::split(pixels, planes);
  const int width = layout.is_tiled ? 16 : pixels.cols;
  int block = 0;
  for (const cv::Mat& plane : planes) {
    cv::Mat padded;
    cv::copyMakeBorder(plane, padded, 0, 16, 0, 16, cv::BORDER_REPLICATE);
    for (int y = 0; y < plane.rows; y += 16) {
      for (int x = 0; x < plane.cols; x += width) {
        const cv::Mat part = padded({x, y, width, layout.is_tiled ? 16 : std::min(16, plane.rows - y)}).clone();
        (layout.is_tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(tiff, block++, part.data,
                                                                         part.dataend - part.data);
      }
    }
  }
  TIFFClose(tiff);
}

// Release 0.2.0 decoded everything with OpenCV.
TEST(Codecs, WithoutARangeGiveOpenCvsPixels) {
  for (const char* extension : {".jpg", ".png", ".tif", ".webp", ".bmp", ".pnm"}) {
    for (const int type : {CV_8UC1, CV_8UC3, CV_16UC1, CV_16UC3}) {
      const std::string bytes = encoded(extension, random_mat({37, 23}, type, 0, type % 8 == CV_8U ? 256 : 4096));
      EXPECT_TRUE(are_equal(decoded(bytes), decoded_by_opencv(bytes))) << extension << ' ' << type;
    }
  }
}

TEST(Codecs, PhotographsGiveOpenCvsPixels) {
  CAIRN_REQUIRE_DATA();
  const std::vector<fs::path> photographs = list_images({data_path("coco2017_100/val2017")});
  ASSERT_EQ(photographs.size(), 50);
  for (const fs::path& path : photographs) {
    EXPECT_TRUE(are_equal(mat_of(read_image(path, ChannelOrder::bgr)), cv::imread(path))) << path;
  }
}

TEST(Codecs, TiffGivesEveryKindOfSampleInEveryLayout) {
  const TempFolder folder;
  int files = 0;
  for (const auto& [depth, format] : std::vector<std::pair<int, int>>{{CV_8S, SAMPLEFORMAT_INT},
                                                                      {CV_16U, SAMPLEFORMAT_UINT},
                                                                      {CV_16S, SAMPLEFORMAT_INT},
                                                                      {CV_32S, SAMPLEFORMAT_INT},
                                                                      {CV_32S, SAMPLEFORMAT_UINT},
                                                                      {CV_16F, SAMPLEFORMAT_IEEEFP},
                                                                      {CV_32F, SAMPLEFORMAT_IEEEFP},
                                                                      {CV_64F, SAMPLEFORMAT_IEEEFP}}) {
    for (int variant = 0; variant < 16; ++variant) {
      const int channels = 1 + variant / 4;  // the second and the fourth are alpha
      const cv::Mat values = random_mat({37, 23}, CV_32SC(channels), format == SAMPLEFORMAT_UINT ? 0 : -100, 100);
      cv::Mat stored;
      values.convertTo(stored, depth);
      const fs::path path = folder / std::to_string(++files);
      append_page(path, stored,
                  {channels > 2 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISBLACK, format, variant % 2 == 1, variant % 4 > 1});
      cv::Mat read;
      read_deep_image(path).convertTo(read, CV_32S);
      const cv::Mat colours = values.reshape(1, 37 * 23).colRange(0, channels > 2 ? 3 : 1);
      EXPECT_TRUE(are_equal(read.reshape(1, 37 * 23), colours)) << cv::depthToString(depth) << ' ' << variant;
      EXPECT_TRUE(read_image_header(path).is_deep);
    }
  }
  append_page(folder / "negative", cv::Mat(2, 2, CV_16U, 535), {PHOTOMETRIC_MINISWHITE});
  EXPECT_TRUE(are_equal(read_deep_image(folder / "negative"), cv::Mat(2, 2, CV_16U, 65000)));
}

TEST(Codecs, TiffUnpacksTwelveBits) {
  const TempFolder folder;
  TIFF* tiff = TIFFOpen((folder / "a.tif").c_str(), "w");
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, 3);
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, 1);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, 12);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  TIFFWriteScanline(tiff, "\x12\x3A\xBC\xFF\xE0"s.data(), 0);
  TIFFClose(tiff);
  EXPECT_TRUE(are_equal(read_deep_image(folder / "a.tif"), cv::Mat_<std::uint16_t>({1, 3}, {0x123, 0xABC, 0xFFE})));
}

TEST(Codecs, TiffHasPagesButThumbnailsAreNone) {
  const TempFolder folder;
  const fs::path path = folder / "a.tif";
  append_page(path, cv::Mat(4, 4, CV_8U, 10));
  append_page(path, cv::Mat(2, 2, CV_8U, 10), {.subfile = FILETYPE_REDUCEDIMAGE});
  append_page(path, cv::Mat(3, 5, CV_8U, 20));
  const std::vector<Page> pages = list_pages(path);
  ASSERT_EQ(pages.size(), 2);
  EXPECT_EQ(page_name(path, pages[1]), path.string() + "#2");
  const cv::Mat second = mat_of(read_image(path, ChannelOrder::rgb, kOwnRange, pages[1]));
  EXPECT_TRUE(are_equal(second, cv::Mat(3, 5, CV_8UC3, cv::Scalar::all(20))));

  fs::resize_file(path, pages[1].offset + 5);
  EXPECT_THAT([&] { read_image(path, ChannelOrder::rgb, kOwnRange, list_pages(path).at(1)); }, is_rejected("a.tif#2"));
}

TEST(Codecs, LabelsAreTheStoredNumbers) {
  const TempFolder folder;
  const auto labels = [](int value) { return cv::Mat(2, 3, CV_32S, value); };
  const auto of = [](const char* extension, int type, const cv::Scalar& value, const std::vector<int>& options = {}) {
    return decode_label_image(encoded(extension, cv::Mat(2, 3, type, value), options));
  };
  EXPECT_TRUE(are_equal(of(".png", CV_16U, 300), labels(300)));
  EXPECT_TRUE(are_equal(of(".png", CV_8U, 1, {cv::IMWRITE_PNG_BILEVEL, 1}), labels(1)));
  EXPECT_TRUE(are_equal(of(".png", CV_8UC4, {1, 2, 3, 0}), labels(0x030201)));
  EXPECT_TRUE(are_equal(of(".png", CV_8UC3, {7, 7, 7}), labels(7)));
  EXPECT_TRUE(are_equal(of(".tif", CV_32F, 70000), labels(70000)));
  EXPECT_THAT([&] { of(".tif", CV_32F, 0.5); }, is_rejected("whole numbers"));
  append_page(folder / "a.tif", cv::Mat(2, 3, CV_8U, 5), {PHOTOMETRIC_PALETTE});
  EXPECT_TRUE(are_equal(read_label_image(folder / "a.tif"), labels(5)));
  const cv::Mat indices = read_label_image(fs::path(CAIRN_SOURCE_DIR) / "tests/fuzz/seeds/image/palette_png");
  EXPECT_TRUE(are_equal(indices, cv::Mat_<int>({2, 3}, {0, 1, 2, 3, 2, 1})));
}

// Inside the compressed pixels, 64 bytes are overwritten. Returns how many of 40 such files are refused.
int refusals(const std::string& bytes) {
  Dice dice;
  int refused = 0;
  testing::internal::CaptureStderr();
  for (int round = 0; round < 40; ++round) {
    std::string damaged = bytes;
    const std::size_t start = bytes.size() / 4 + dice(static_cast<int>(bytes.size() / 2));
    for (char& byte : std::span(damaged).subspan(start, 64)) byte = static_cast<char>(round % 2 * dice(255));
    try {
      decoded(damaged);
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  return refused;
}

TEST(Codecs, DamageInTheMiddleIsRefusedInSilence) {
  const cv::Mat pixels = mat_of(make_image({160, 120}, [](int x, int y, int c) { return x * y / (40 + c) % 200; }));
  EXPECT_EQ(refusals(encoded(".png", pixels)), 40);
  EXPECT_EQ(refusals(encoded(".tif", pixels, {cv::IMWRITE_TIFF_COMPRESSION, COMPRESSION_ADOBE_DEFLATE})), 40);
  // These have no checksum, and some damage leaves a valid file.
  EXPECT_GE(refusals(encoded(".jpg", pixels)), 20);
  EXPECT_GE(refusals(encoded(".jpg", pixels, {cv::IMWRITE_JPEG_PROGRESSIVE, 1})), 20);
  EXPECT_GE(refusals(encoded(".jpg", pixels, {cv::IMWRITE_JPEG_RST_INTERVAL, 10})), 20);
  EXPECT_GE(refusals(encoded(".tif", pixels, {cv::IMWRITE_TIFF_COMPRESSION, COMPRESSION_LZW})), 20);
  EXPECT_GE(refusals(encoded(".webp", pixels, {cv::IMWRITE_WEBP_QUALITY, 101})), 1);
}

TEST(Codecs, AJpegWhoseScanEndsEarlyOrLateIsDamaged) {
  const std::string jpeg = encoded(".jpg", random_mat({64, 64}, CV_8UC3, 0, 256));
  const std::size_t middle = jpeg.size() / 2;
  EXPECT_THAT([&] { decoded(jpeg.substr(0, middle) + "\xFF\xD9"); }, is_rejected("damaged", "premature end"));
  EXPECT_THAT([&] { decoded(std::string(jpeg).insert(middle, jpeg.substr(middle - 900, 900))); },
              is_rejected("damaged", "extraneous"));
}

TEST(Codecs, WhatChangesNoPixelOfAJpegIsNoDamage) {
  const std::string jpeg = encoded(".jpg", random_mat({64, 64}, CV_8UC3, 0, 256), {cv::IMWRITE_JPEG_RST_INTERVAL, 4});
  const auto before = [&](const char* marker, const std::string& bytes) {
    return std::string(jpeg).insert(jpeg.find(marker), bytes);
  };
  std::vector<std::string> files = {before("\xFF\xDB", "\x91\xE3\x07\xC4\x88\xF0\xAB"),
                                    before("\xFF\xD9", "\xFF\xC4\0\3\x7F"s),  // a bad table after the pixels
                                    std::string(jpeg).replace(jpeg.find("JFIF") + 5, 1, "\7"),
                                    std::string(jpeg).replace(jpeg.find("\xFF\xDA") + 12, 1, "\0"s)};
  for (const char* marker : {"\xFF\xD1", "\xFF\xD9"}) {
    for (const std::string& padding :
         {std::string(100, '\0'), std::string(100, '\xAA'), "\x91\xE3"s, "written by a camera, in plain text"s}) {
      files.push_back(before(marker, padding));
    }
  }
  testing::internal::CaptureStderr();
  for (const auto& [index, file] : std::views::enumerate(files)) {
    EXPECT_NO_THROW(EXPECT_TRUE(are_equal(decoded(file), decoded_by_opencv(jpeg))) << index) << index;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Codecs, AFormatThatIsNotReadIsNamed) {
  EXPECT_THAT([] { decoded("GIF89a and more"); }, is_rejected("GIF", "convert"));
  EXPECT_THAT([] { decoded("\0\0\0\30ftypheic"s); }, is_rejected("HEIC", "convert"));
  EXPECT_THAT([] { decoded("\0\0\0\30ftypavif"s); }, is_rejected("AVIF", "convert"));
}

}  // namespace
}  // namespace cairn::test
