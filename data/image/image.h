#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/geometry.h"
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

// Decodes to three 8-bit channels, upright by its EXIF orientation. A truncated or unreadable file is an InputError.
Image read_image(const fs::path& path, ChannelOrder order);

// The size that read_image() gives. For JPEG and PNG, this reads only the file's header and its end.
Size read_image_size(const fs::path& path);

// A BGR image as the bytes of a file, in the format of the name's extension. PGM has no colours, so it is grey.
std::string encode_image(const fs::path& name, const Image& image);
// Writes those atomically.
void write_image(const fs::path& path, const Image& image);

// Size{}, unless the file is a JPEG with encode_image()'s settings and no metadata, which no camera writes.
Size size_of_own_jpeg(const fs::path& path);

bool has_image_extension(const fs::path& path);

// The file's name without an image's extension. Any other dot stays.
std::string image_stem(const fs::path& path);

// Each file as given, and each folder's images, sorted, with those of its subfolders. Hidden files are skipped.
std::vector<fs::path> list_images(const std::vector<fs::path>& paths);

}  // namespace cairn
