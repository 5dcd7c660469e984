#include "tools/report/thumbnail.h"

#include <opencv2/imgcodecs.hpp>

#include "data/resize.h"

namespace cairn {
namespace {

std::string base64(std::span<const std::uint8_t> bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::size_t left = bytes.size() - at;
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i) bits = bits << 8 | (i < left ? bytes[at + i] : 0);
    for (std::size_t i = 0; i < 4; ++i) text += i <= left ? kDigits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

}  // namespace

std::string thumbnail_url(const fs::path& path, int most) {
  const Image image = read_image(path, ChannelOrder::bgr);
  const Size size = resized_size(image.size, std::min(image.size.width, image.size.height), most);
  cv::Mat pixels(size.height, size.width, CV_8UC3);
  resize_image(image, size, false, pixels.data, size.width);
  std::vector<std::uint8_t> jpeg;
  cv::imencode(".jpg", pixels, jpeg, {cv::IMWRITE_JPEG_QUALITY, 80});
  return "data:image/jpeg;base64," + base64(jpeg);
}

}  // namespace cairn
