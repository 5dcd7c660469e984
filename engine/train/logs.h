#pragma once

#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "engine/io/file.h"

namespace cairn {

// Files of JSON lines that have an "iteration". A line that is cut short ends the log.
void append_line(const fs::path& log, const std::string& line);
// The last `most` of the lines up to an iteration.
std::vector<nlohmann::ordered_json> read_log(const fs::path& log, int iteration, std::size_t most);
// Drops the later lines.
void trim_log(const fs::path& log, int iteration);
void sync_log(const fs::path& log);

}  // namespace cairn
