#pragma once

#include <vector>

#include "engine/io/file.h"

namespace cairn {

// Refuses the first of these files that holds labels in a format that is not read, and says what to export instead.
void name_unread_format(const std::vector<fs::path>& files);

// Refuses a folder in which no format finds labels. These are its files.
[[noreturn]] void refuse_unread(const fs::path& folder, const std::vector<fs::path>& files);

}  // namespace cairn
