#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/geometry.h"
#include "data/image/range.h"
#include "engine/io/file.h"

namespace cairn {

enum class ChannelOrder { rgb, bgr };

struct Image {
  Size size;
  std::shared_ptr<std::uint8_t> pixels;  // [height, width, 3]

  // Of pixels that outlive it.
  static Image view(Size size, std::uint8_t* pixels) {
    return {size, {pixels, [](const std::uint8_t*) {}}};
  }
};

// Between the two orders, in place.
void swap_red_and_blue(const Image& image);

// Of a TIFF file. Any file has the first.
struct Page {
  int number = 1;
  std::uint64_t offset = 0;
};

// Without thumbnails and the levels of a pyramid.
std::vector<Page> list_pages(const fs::path& path);
// The path, with "#2" after it for the second page.
std::string page_name(const fs::path& path, Page page);

struct ImageHeader {
  Size stored;
  int orientation = 1;  // EXIF's, from 1 to 8
  bool is_deep = false;
  bool is_animated = false;

  bool is_transposed() const { return orientation >= 5; }
  Size upright() const { return is_transposed() ? Size{stored.height, stored.width} : stored; }
};

// A file's content tells its format, whatever it is called. Pixels come upright and without alpha. A file that is
// damaged, cut short or past the limits is an InputError, and one whose pixels are out of reach a StorageError.

// Three 8-bit channels.
Image read_image(const fs::path& path, ChannelOrder order, const PixelRange& range = kOwnRange, Page page = {});
// Grey or RGB, at the file's own depth.
cv::Mat read_deep_image(const fs::path& path);
// CV_32SC1: the stored whole numbers or a palette's indices. A colour is 0xRRGGBB, unless every pixel is grey.
cv::Mat read_label_image(const fs::path& path);

// For JPEG, PNG, TIFF and WebP these decode no pixel, so they find a cut but little other damage.
ImageHeader read_image_header(const fs::path& path);
Size read_image_size(const fs::path& path);

// The same for a file's bytes.
Image decode_image(std::string_view bytes, ChannelOrder order, const PixelRange& range = kOwnRange);
cv::Mat decode_label_image(std::string_view bytes);
ImageHeader decode_image_header(std::string_view bytes);

// A BGR image as the bytes of a file, in the format of the name's extension. PGM has no colours, so it is grey.
std::string encode_image(const fs::path& name, const Image& image);
// Writes those atomically.
void write_image(const fs::path& path, const Image& image);

// Size{}, unless the file is a JPEG with encode_image()'s settings and no metadata, which no camera writes.
Size size_of_own_jpeg(const fs::path& path);

// Of a format that is read; and of one that encode_image() also writes in 8 bits.
bool has_image_extension(const fs::path& path);
bool has_writable_extension(const fs::path& path);
// Whether its name or its first bytes are those of an image, even of a kind that is not read.
bool looks_like_image(const fs::path& path);

// The file's name without an image's extension. Any other dot stays.
std::string image_stem(const fs::path& path);

// Each file as given, and each folder's files, sorted, with those of its subfolders. Hidden ones are skipped. Links
// are followed, to each folder once.
std::vector<fs::path> list_files(const std::vector<fs::path>& paths,
                                 const std::function<bool(const fs::path&)>& is_wanted);
inline std::vector<fs::path> list_images(const std::vector<fs::path>& paths) {
  return list_files(paths, has_image_extension);
}

}  // namespace cairn
