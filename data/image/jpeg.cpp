#include <algorithm>
#include <array>
#include <cstdio>

// clang-format off: jerror.h depends on jpeglib.h's settings
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/image/codec.h"
#include "data/limits.h"

namespace cairn {
namespace {

using namespace std::string_view_literals;

// The end marker is nearly always last, but some cameras append to the file.
void require_end_marker(ImageFile& file) {
  constexpr std::string_view kEnd = "\xFF\xD9";
  const std::int64_t pixels = file.position();
  file.seek(file.size() - 2);
  if (file.take(2) == kEnd) return;
  file.seek(pixels);
  if (!file.take(file.size() - pixels).contains(kEnd)) reject(kCutShort);
}

// Segments are 0xFF, a marker and a length that counts itself. Decoders pass over stray bytes between them.
ImageHeader read_jpeg_header(ImageFile& file) {
  constexpr int kStartOfScan = 0xDA;
  constexpr int kMetadata = 0xE1;
  file.seek(2);
  Size size;
  std::string exif;  // which may go on over several segments
  std::string xmp;
  for (std::int64_t marker = 0; marker != kStartOfScan;) {
    while (file.take_number(1) != 0xFF) continue;
    while ((marker = file.take_number(1)) == 0xFF) continue;
    if (marker < 0xC0 || (marker >= 0xD0 && marker <= 0xD9)) continue;  // these have no length
    const std::string body = file.take(file.take_number(2) - 2);
    const bool is_frame = marker <= 0xCF && marker != 0xC4 && marker != 0xC8 && marker != 0xCC;
    if (is_frame) size = checked_size(number_at(body, 3, 2), number_at(body, 1, 2));
    if (marker == kMetadata && body.starts_with("Exif\0\0"sv)) exif.append(body, 6);
    if (marker == kMetadata && body.starts_with("http://ns.adobe.com/xap/1.0/\0"sv)) xmp = body;
  }
  require_end_marker(file);
  return {size, orientation_of(exif, xmp)};
}

// Damage often makes a scan end early, and libjpeg's only sign of that is the rest of the scan, which it finds left
// over. It says the same of a writer's padding, which is a few bytes, one byte repeated, or text.
bool is_padding(std::span<const JOCTET> left_over) {
  constexpr std::size_t kFew = 4;
  return left_over.size() <= kFew || std::ranges::count(left_over, left_over[0]) == std::ssize(left_over) ||
         std::ranges::all_of(left_over, [](JOCTET byte) { return byte < 0x80 || byte == 0xFF; });
}

// libjpeg's handlers must not return, so they throw. Linux's C libraries have the tables that unwinding needs.
class JpegDecoder {
 public:
  explicit JpegDecoder(std::string bytes) : bytes_(std::move(bytes)) {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = [](j_common_ptr jpeg) { throw Failure(decoder_of(jpeg).message()); };
    errors_.emit_message = [](j_common_ptr jpeg, int level) {
      if (level < 0 && decoder_of(jpeg).warns_of_damage()) {
        reject("the image is damaged: {}", decoder_of(jpeg).message());
      }
    };
    jpeg_.client_data = this;
    jpeg_create_decompress(&jpeg_);
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  cv::Mat decode() {
    jpeg_mem_src(&jpeg_, start(), bytes_.size());
    jpeg_read_header(&jpeg_, TRUE);
    jpeg_.out_color_space = jpeg_.num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    cv::Mat pixels(static_cast<int>(jpeg_.output_height), static_cast<int>(jpeg_.output_width),
                   CV_8UC(jpeg_.output_components));
    for (int y = 0; y < pixels.rows; ++y) {
      JSAMPROW row = pixels.ptr(y);
      jpeg_read_scanlines(&jpeg_, &row, 1);
    }
    try {
      jpeg_finish_decompress(&jpeg_);
    } catch (const Failure&) {
      return pixels;  // a bad segment after them changes none
    }
    return pixels;
  }

 private:
  struct Failure : InputError {
    explicit Failure(const std::string& cause) : InputError("cannot decode the image: " + cause) {}
  };

  static JpegDecoder& decoder_of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }
  const JOCTET* start() const { return reinterpret_cast<const JOCTET*>(bytes_.data()); }

  std::string message() {
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), text.data());
    return text.data();
  }

  bool warns_of_damage() const {
    if (errors_.msg_code != JWRN_EXTRANEOUS_DATA) {
      return !std::ranges::contains(std::array{JWRN_ADOBE_XFORM, JWRN_JFIF_MAJOR, JWRN_NOT_SEQUENTIAL},
                                    errors_.msg_code);
    }
    if (jpeg_.input_scan_number == 0) return false;
    const std::span read(start(), jpeg_.src->next_input_byte);
    return !is_padding(read.last(std::min<std::size_t>(errors_.msg_parm.i[0], read.size())));
  }

  std::string bytes_;
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
};

// JPEG holds the inks inverted. This rounds as OpenCV does.
cv::Mat rgb_of_inks(const cv::Mat_<cv::Vec4b>& inks) {
  cv::Mat_<cv::Vec3b> pixels(inks.size());
  std::ranges::transform(inks.ptr<cv::Vec4b>(), inks.ptr<cv::Vec4b>() + inks.total(), pixels[0], [](cv::Vec4b ink) {
    const auto light = [&](int i) { return static_cast<std::uint8_t>(ink[3] - ((255 - ink[i]) * ink[3] >> 8)); };
    return cv::Vec3b(light(0), light(1), light(2));
  });
  return pixels;
}

cv::Mat decode_jpeg(ImageFile& file, Samples) {
  const cv::Mat pixels = JpegDecoder(file.whole()).decode();
  return pixels.channels() == 4 ? rgb_of_inks(pixels) : pixels;
}

}  // namespace

const Codec kJpeg{[](std::string_view head) { return head.starts_with("\xFF\xD8\xFF"); }, read_jpeg_header,
                  decode_jpeg};

}  // namespace cairn
