#pragma once

#include <string>

#include "engine/io/file.h"

namespace cairn {

// An image as a data: URL of a JPEG, shrunk if a side is longer than `most`.
std::string thumbnail_url(const fs::path& path, int most);

}  // namespace cairn
