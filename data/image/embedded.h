#pragma once

#include <string>
#include <string_view>

#include "engine/io/file.h"

namespace cairn {

// Empty for text that is not base 64.
std::string from_base64(std::string_view text);

// The bytes of the image in a JSON file's "imageData", where LabelMe keeps it. The readers of images take such files.
std::string embedded_image(const fs::path& path);

}  // namespace cairn
