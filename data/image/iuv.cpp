#include "data/image/iuv.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <yaml-cpp/binary.h>

#include "data/limits.h"

namespace cairn {
Size iuv_size(const Rect& box) {
  const auto [x, y, width, height] = to_xywh(box);
  return {std::max(static_cast<int>(width), 1), std::max(static_cast<int>(height), 1)};
}

std::string encode_iuv(const Image& iuv) {
  cv::Mat vui;  // OpenCV saves the channels in reverse
  cv::cvtColor(cv::Mat(iuv.size.height, iuv.size.width, CV_8UC3, iuv.pixels.get()), vui, cv::COLOR_RGB2BGR);
  std::vector<std::uint8_t> png;
  cv::imencode(".png", vui, png);
  return YAML::EncodeBase64(png.data(), png.size());
}

Image decode_iuv(const std::string& text, const Rect& box) {
  const std::vector<std::uint8_t> png = YAML::DecodeBase64(text);
  const auto pixels = std::make_shared<cv::Mat>();
  const Size size = iuv_size(box);
  // The header is looked at first, so that a small box cannot ask for a vast image.
  const auto stated = [&](int at) { return png[at] << 24 | png[at + 1] << 16 | png[at + 2] << 8 | png[at + 3]; };
  if (png.size() > 24 && png[1] == 'P' && Size{stated(16), stated(20)} == size) {
    checked_size(size.width, size.height);
    *pixels = cv::imdecode(png, cv::IMREAD_COLOR);
  }
  if (Size{pixels->cols, pixels->rows} != size) {
    reject("\"uv_data\" should be a PNG of {}x{} pixels, as the box is, in base 64", size.width, size.height);
  }
  cv::cvtColor(*pixels, *pixels, cv::COLOR_BGR2RGB);
  return {size, {pixels, pixels->data}};
}

}  // namespace cairn
