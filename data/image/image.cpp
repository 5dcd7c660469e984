#include "data/image/image.h"

#include <algorithm>
#include <array>

#include <opencv2/core.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "data/errors.h"
#include "data/image/codec.h"
#include "data/limits.h"
#include "data/text.h"
#include "engine/io/output.h"

namespace cairn {
namespace {

// Of formats that neither OpenCV nor the codecs here read.
std::string_view unread_format(std::string_view head) {
  if (head.starts_with("GIF8")) return "GIF";
  if (head.starts_with("\xFF\x0A") || head.find("JXL ") == 4) return "JPEG XL";
  if (head.starts_with("8BPS")) return "Photoshop";
  if (head.find("ftypavi") == 4) return "AVIF";
  const auto is_branded = [&](const char* brand) { return head.find(brand) == 4; };
  return std::ranges::any_of(std::array{"ftyphe", "ftypmif1", "ftypmsf1"}, is_branded) ? "HEIC" : "";
}

constexpr int kSignatureBytes = 12;

const Codec* codec_for(std::string_view head) {
  for (const Codec* codec : {&kJpeg, &kPng, &kTiff, &kWebp}) {
    if (codec->recognises(head)) return codec;
  }
  return nullptr;
}

// BMP, PNM and whatever else OpenCV reads.
cv::Mat decode_with_opencv(ImageFile& file, Samples samples) {
  std::string bytes = file.whole();
  if (bytes.empty()) reject("the file is empty");
  if (const std::string_view format = unread_format(std::string_view(bytes).substr(0, kSignatureBytes));
      !format.empty()) {
    reject("{} images are not read: convert it to PNG or JPEG", format);
  }
  const cv::Mat encoded(1, static_cast<int>(bytes.size()), CV_8U, bytes.data());
  cv::Mat pixels = cv::imdecode(
      encoded, samples == Samples::high_bytes ? cv::IMREAD_COLOR : cv::IMREAD_ANYCOLOR | cv::IMREAD_ANYDEPTH);
  if (pixels.empty()) reject("the file is damaged, or is not a JPEG, PNG, BMP, TIFF, WebP or PNM image");
  checked_size(pixels.cols, pixels.rows);
  if (pixels.channels() > 1) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2RGB);
  return pixels;
}

void turn_upright(cv::Mat& pixels, const ImageHeader& header) {
  if (header.is_transposed()) pixels = pixels.t();
  // Orientations 1 to 4, and 5 to 8 once transposed, are: upright, mirrored, turned by half, and upside down.
  const int flips = (header.orientation - 1) % 4;
  if (flips == 1 || flips == 2) cv::flip(pixels, pixels, 1);
  if (flips == 2 || flips == 3) cv::flip(pixels, pixels, 0);
}

ImageHeader header_of(ImageFile& file) {
  if (const Codec* codec = codec_for(file.head(kSignatureBytes))) {
    const ImageHeader header = codec->read_header(file);
    if (header.stored == Size{}) reject(kCutShort);
    return header;
  }
  const cv::Mat pixels = decode_with_opencv(file, Samples::colours);
  return {.stored = {pixels.cols, pixels.rows}, .is_deep = pixels.depth() != CV_8U};
}

cv::Mat upright_pixels(ImageFile& file, Samples samples) {
  const Codec* codec = codec_for(file.head(kSignatureBytes));
  if (!codec) return decode_with_opencv(file, samples);
  const ImageHeader header = header_of(file);
  cv::Mat pixels = codec->decode(file, samples);
  turn_upright(pixels, header);
  return pixels;
}

Image image_of(ImageFile& file, ChannelOrder order, const PixelRange& range) {
  const Samples samples = range.keeps_high_bytes() ? Samples::high_bytes : Samples::colours;
  const auto pixels = std::make_shared<cv::Mat>(to_eight_bits(upright_pixels(file, samples), range));
  if (pixels->channels() == 1) cv::cvtColor(*pixels, *pixels, cv::COLOR_GRAY2RGB);
  Image image{{pixels->cols, pixels->rows}, {pixels, pixels->data}};
  if (order == ChannelOrder::bgr) swap_red_and_blue(image);
  return image;
}

cv::Mat labels_of(ImageFile& file) {
  const cv::Mat stored = upright_pixels(file, Samples::labels);
  cv::Mat whole;
  stored.convertTo(whole, CV_32S);
  cv::Mat again;
  whole.convertTo(again, stored.depth());
  if (cv::countNonZero(~(again.reshape(1) == stored.reshape(1))) > 0) {
    reject("its labels are not all whole numbers of 32 bits");
  }
  std::vector<cv::Mat> planes;
  cv::split(whole, planes);
  if (planes.size() == 1 || cv::countNonZero((planes[0] != planes[1]) | (planes[0] != planes[2])) == 0)
    return planes[0];
  if (stored.depth() != CV_8U) reject("its labels are colours of more than 8 bits");
  return planes[0] * 0x10000 + planes[1] * 0x100 + planes[2];
}

template <class Read>
auto read_from(ImageFile file, const Read& read) {
  try {
    return read(file);
  } catch (const cv::Exception& error) {
    reject("cannot decode the image: {}", error.err);
  }
}

template <class Read>
auto read_from(const fs::path& path, Page page, const Read& read) {
  ImageFile file(path, page);
  return with_place([&] { return page_name(path, page); }, [&] { return read_from(std::move(file), read); });
}

bool has_extension(const fs::path& path, std::initializer_list<std::string_view> extensions) {
  return std::ranges::contains(extensions, lower_case(path.extension().string()));
}

}  // namespace

std::string page_name(const fs::path& path, Page page) {
  return page.number == 1 ? path.string() : fmt::format("{}#{}", path.string(), page.number);
}

void swap_red_and_blue(const Image& image) {
  const std::uint8_t* end = image.pixels.get() + std::size_t{3} * image.size.width * image.size.height;
  for (std::uint8_t* pixel = image.pixels.get(); pixel != end; pixel += 3) std::swap(pixel[0], pixel[2]);
}

Image read_image(const fs::path& path, ChannelOrder order, const PixelRange& range, Page page) {
  return read_from(path, page, [&](ImageFile& file) { return image_of(file, order, range); });
}

cv::Mat read_deep_image(const fs::path& path) {
  return read_from(path, {}, [](ImageFile& file) { return upright_pixels(file, Samples::colours); });
}

cv::Mat read_label_image(const fs::path& path) { return read_from(path, {}, labels_of); }

ImageHeader read_image_header(const fs::path& path) {
  checked_file_size(path, kMaxImageBytes);  // a file that is missing here is not waited for
  return read_from(path, {}, header_of);
}

Size read_image_size(const fs::path& path) { return read_image_header(path).upright(); }

Image decode_image(std::string_view bytes, ChannelOrder order, const PixelRange& range) {
  return read_from(ImageFile(std::span(bytes)), [&](ImageFile& file) { return image_of(file, order, range); });
}

cv::Mat decode_label_image(std::string_view bytes) { return read_from(ImageFile(std::span(bytes)), labels_of); }

ImageHeader decode_image_header(std::string_view bytes) { return read_from(ImageFile(std::span(bytes)), header_of); }

std::string encode_image(const fs::path& name, const Image& image) {
  cv::Mat pixels(image.size.height, image.size.width, CV_8UC3, image.pixels.get());
  const std::string extension = lower_case(name.extension().string());
  std::vector<std::uint8_t> bytes;
  try {
    if (extension == ".pgm") cv::cvtColor(pixels, pixels, cv::COLOR_BGR2GRAY);
    if (!cv::imencode(extension == ".jfif" ? ".jpg" : extension, pixels, bytes)) {
      reject("{}: cannot encode the image", name.string());
    }
  } catch (const cv::Exception& error) {
    reject("{}: cannot encode the image: {}", name.string(), error.err);
  }
  return {bytes.begin(), bytes.end()};
}

void write_image(const fs::path& path, const Image& image) { write_file(path, encode_image(path, image)); }

Size size_of_own_jpeg(const fs::path& path) {
  constexpr std::size_t kSettings = 158;  // the bytes of the JFIF segment and both quantisation tables
  std::array<std::uint8_t, 3> pixel{};
  if (!encode_image("own.jpg", Image::view({1, 1}, pixel.data())).starts_with(read_head(path, kSettings))) return {};
  try {
    return read_image_size(path);
  } catch (const InputError&) {
    return {};
  }
}

bool has_writable_extension(const fs::path& path) {
  return has_extension(path,
                       {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tiff", ".tif", ".ppm", ".pgm"});
}

bool has_image_extension(const fs::path& path) {
  return has_writable_extension(path) ||
         has_extension(path, {".pnm", ".pbm", ".pam", ".pfm", ".jp2", ".dib", ".mpo", ".apng"});
}

bool looks_like_image(const fs::path& path) {
  if (has_image_extension(path) || has_extension(path, {".gif", ".heic", ".heif", ".avif", ".jxl"})) return true;
  // A camera's raw file may begin as a TIFF does, but its first page is a thumbnail.
  if (has_extension(path, {".dng", ".nef", ".cr2", ".arw", ".pef", ".srw"}) || !fs::is_regular_file(path)) return false;
  const std::string head = read_head(path, kSignatureBytes);
  return codec_for(head) != nullptr || !unread_format(head).empty();
}

std::string image_stem(const fs::path& path) {
  return (has_image_extension(path) ? path.stem() : path.filename()).string();
}

}  // namespace cairn
