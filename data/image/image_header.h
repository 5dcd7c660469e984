#pragma once

#include <optional>

#include "data/geometry.h"
#include "engine/io/file.h"

namespace cairn {

struct ImageHeader {
  Size stored;
  int orientation = 1;  // EXIF's, from 1 to 8

  bool is_transposed() const { return orientation >= 5; }
  Size upright() const { return is_transposed() ? Size{stored.height, stored.width} : stored; }
};

// Reads the header of a JPEG or a PNG, whatever the file is called; other formats give nothing.
// A file that is cut short or past the limits is an InputError. OpenCV would fill a cut JPEG with grey.
std::optional<ImageHeader> read_image_header(const fs::path& path);

}  // namespace cairn
