#pragma once

#include <string>

#include "data/image/range.h"
#include "engine/io/file.h"

namespace cairn {

// An image as a data: URL of a JPEG, shrunk if a side is longer than `most`.
std::string thumbnail_url(const fs::path& path, const PixelRange& range, int most);

}  // namespace cairn
