#include "tools/report/thumbnail.h"

#include <opencv2/imgcodecs.hpp>
#include <yaml-cpp/binary.h>

#include "data/image/resize.h"

namespace cairn {

std::string thumbnail_url(const fs::path& path, const PixelRange& range, int most) {
  const Image image = read_image(path, ChannelOrder::bgr, range.for_pictures());
  const Size size = resized_size(image.size, std::min(image.size.width, image.size.height), most);
  cv::Mat pixels(size.height, size.width, CV_8UC3);
  resize_image(image, size, false, pixels.data, size.width);
  std::vector<std::uint8_t> jpeg;
  cv::imencode(".jpg", pixels, jpeg, {cv::IMWRITE_JPEG_QUALITY, 80});
  return "data:image/jpeg;base64," + YAML::EncodeBase64(jpeg.data(), jpeg.size());
}

}  // namespace cairn
