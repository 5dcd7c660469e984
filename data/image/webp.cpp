#include <opencv2/imgproc.hpp>
#include <webp/demux.h>

#include "data/image/codec.h"
#include "data/limits.h"

namespace cairn {
namespace {

WebPData webp_data(const std::string& bytes) {
  return {reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
}

ImageHeader read_webp_header(ImageFile& file) {
  const std::string bytes = file.whole();
  const WebPData data = webp_data(bytes);
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> webp(WebPDemux(&data), WebPDemuxDelete);
  if (!webp) reject(kCutShort);
  const auto number = [&](WebPFormatFeature feature) { return WebPDemuxGetI(webp.get(), feature); };
  const auto chunk = [&](const char* name) {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(webp.get(), name, 1, &found);
    return std::string_view(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  };
  return {.stored = checked_size(number(WEBP_FF_CANVAS_WIDTH), number(WEBP_FF_CANVAS_HEIGHT)),
          .orientation = orientation_of(chunk("EXIF"), chunk("XMP ")),
          .is_animated = number(WEBP_FF_FRAME_COUNT) > 1};
}

// A still image is an animation of one frame.
cv::Mat decode_webp(ImageFile& file, Samples) {
  const std::string bytes = file.whole();
  const WebPData data = webp_data(bytes);
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> webp(WebPAnimDecoderNew(&data, nullptr),
                                                                                WebPAnimDecoderDelete);
  WebPAnimInfo info{};
  std::uint8_t* canvas = nullptr;
  int time = 0;
  if (!WebPAnimDecoderGetInfo(webp.get(), &info) || !WebPAnimDecoderGetNext(webp.get(), &canvas, &time)) {
    reject("the image is damaged");
  }
  cv::Mat pixels;
  cv::cvtColor(cv::Mat(static_cast<int>(info.canvas_height), static_cast<int>(info.canvas_width), CV_8UC4, canvas),
               pixels, cv::COLOR_RGBA2RGB);
  return pixels;
}

}  // namespace

const Codec kWebp{[](std::string_view head) { return head.starts_with("RIFF") && head.find("WEBP", 8) == 8; },
                  read_webp_header, decode_webp};

}  // namespace cairn
