#include <algorithm>
#include <cctype>
#include <charconv>
#include <vector>

#include <png.h>

#include "data/image/codec.h"
#include "data/limits.h"

namespace cairn {
namespace {

constexpr std::string_view kPngSignature = "\x89PNG\r\n\x1A\n";
constexpr int kChunkFrame = 12;  // a length and a type before the body, and a checksum after it

// Removes and returns what comes before the next `end`.
std::string_view take_until(std::string_view& text, char end) {
  const std::string_view first = text.substr(0, text.find(end));
  text.remove_prefix(std::min(first.size() + 1, text.size()));
  return first;
}

// ImageMagick's form: three lines, and then hexadecimal digits.
std::string raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) take_until(text, '\n');
  std::string digits(text);
  std::erase_if(digits, [](unsigned char letter) { return std::isspace(letter); });
  std::string bytes;
  for (std::size_t at = 0; at + 2 <= digits.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(&digits[at], &digits[at + 2], byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

// The chunks that can hold an orientation. Of each kind, the last counts.
class PngMetadata {
 public:
  static bool wants(std::string_view type) {
    return type == "eXIf" || type == "tEXt" || type == "zTXt" || type == "iTXt";
  }

  void add(std::string_view type, std::string_view body) {
    const std::string_view key = type == "eXIf" ? "exif" : take_until(body, '\0');
    Text* text = key == "exif"                    ? &exif_
                 : key == "Raw profile type exif" ? &profile_
                 : key == "XML:com.adobe.xmp"     ? &xmp_
                                                  : nullptr;
    if (!text) return;
    text->is_compressed = type == "zTXt" || (type == "iTXt" && body.starts_with('\1'));
    if (type == "iTXt" && text->is_compressed) body.remove_prefix(1);
    // The fields before the text: flags, a language and a translated key, each of which ends in a zero.
    const int zeros = type == "zTXt" ? 1 : type != "iTXt" ? 0 : text->is_compressed ? 3 : 4;
    for (int field = 0; field < zeros; ++field) take_until(body, '\0');
    text->bytes = body;
  }

  int orientation() const {
    return orientation_of(exif_.bytes.empty() ? raw_profile(profile_.plain()) : exif_.plain(), xmp_.plain());
  }

 private:
  struct Text {
    std::string bytes;
    bool is_compressed = false;

    std::string plain() const { return is_compressed ? inflated(bytes, 1 << 20).value_or("") : bytes; }
  };

  Text exif_;
  Text profile_;
  Text xmp_;
};

// The chunks of pixels are consecutive, and writers give all but the last one length. So most need not be read.
std::int64_t leap_over_pixels(ImageFile& file, std::int64_t chunk, std::int64_t step) {
  for (std::int64_t steps = (file.size() - chunk - kChunkFrame) / step; steps > 1; steps /= 2) {
    file.seek(chunk + steps * step + 4);
    if (file.take(4) == "IDAT") return chunk + steps * step;
  }
  return chunk + step;
}

// libpng finds the chunks that follow the pixels only by decoding those.
ImageHeader read_png_header(ImageFile& file) {
  ImageHeader header;
  PngMetadata metadata;
  std::int64_t last_step = 0;
  for (std::int64_t chunk = std::ssize(kPngSignature);;) {
    file.seek(chunk);
    const std::int64_t length = file.take_number(4);
    const std::int64_t step = length + kChunkFrame;
    const std::string type = file.take(4);
    const bool is_named = std::ranges::all_of(type, [](unsigned char letter) { return std::isalpha(letter); });
    if (!is_named || chunk + step > file.size()) reject(kCutShort);
    if (type == "IEND") break;
    if (type == "IHDR") {
      const std::string body = file.take(length);
      header.stored = checked_size(number_at(body, 0, 4), number_at(body, 4, 4));
      header.is_deep = number_at(body, 8, 1) > 8;
    }
    if (type == "acTL") header.is_animated = file.take_number(4) > 1;
    if (PngMetadata::wants(type)) metadata.add(type, file.take(length));
    chunk = type == "IDAT" && step == last_step ? leap_over_pixels(file, chunk, step) : chunk + step;
    last_step = step;
  }
  header.orientation = metadata.orientation();
  return header;
}

// Checksums make damage to the pixels an error, so the warnings are of other things.
struct PngReader {
  PngReader() = default;
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  png_structp png = png_create_read_struct(
      PNG_LIBPNG_VER_STRING, nullptr, [](png_structp, const char* cause) { reject("the image is damaged: {}", cause); },
      [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

cv::Mat decode_png(ImageFile& file, Samples samples) {
  const PngReader reader;
  png_struct* png = reader.png;
  png_info* info = reader.info;
  if (!info) throw std::bad_alloc();
  file.seek(0);
  png_set_read_fn(png, &file, [](png_structp from, png_bytep out, std::size_t count) {
    static_cast<ImageFile*>(png_get_io_ptr(from))->read(out, static_cast<std::int64_t>(count));
  });
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);  // all metadata
  png_read_info(png, info);
  samples == Samples::labels ? png_set_packing(png) : png_set_expand(png);
  samples == Samples::high_bytes ? png_set_strip_16(png) : png_set_swap(png);
  png_set_strip_alpha(png);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);

  cv::Mat pixels(static_cast<int>(png_get_image_height(png, info)), static_cast<int>(png_get_image_width(png, info)),
                 CV_MAKETYPE(png_get_bit_depth(png, info) == 16 ? CV_16U : CV_8U, png_get_channels(png, info)));
  std::vector<png_bytep> rows(pixels.rows);
  for (int y = 0; y < pixels.rows; ++y) rows[y] = pixels.ptr(y);
  png_read_image(png, rows.data());
  png_read_end(png, nullptr);
  return pixels;
}

}  // namespace

const Codec kPng{[](std::string_view head) { return head.starts_with(kPngSignature); }, read_png_header, decode_png};

}  // namespace cairn
