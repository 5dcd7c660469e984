#include "engine/train/logs.h"

#include <deque>
#include <fstream>

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include "engine/io/console.h"

namespace cairn {
namespace {

// Calls `visit(line)` up to an iteration, and returns the bytes of those lines.
template <class Visit>
std::size_t scan_log(const fs::path& log, int last, Visit visit) {
  std::ifstream file(log);
  std::size_t bytes = 0;
  for (std::string line; std::getline(file, line) && !file.eof(); bytes += line.size() + 1) {
    constexpr std::string_view kStart = R"({"iteration":)";
    const std::size_t digits = line.find_first_not_of(' ', kStart.size());
    if (!line.starts_with(kStart) || digits == std::string::npos) break;
    if (const auto iteration = leading_integer(line.substr(digits, 10)); !iteration || *iteration > last) break;
    visit(line);
  }
  return bytes;
}

}  // namespace

void append_line(const fs::path& log, const std::string& line) {
  std::ofstream file(log, std::ios::app | std::ios::ate);
  if (!file) fail_on_storage(log, "write");
  const std::streamoff before = file.tellp();
  file << line;
  file.close();  // where NFS reports a full disk
  if (file) return;
  const std::error_code cause(errno, std::generic_category());
  std::error_code ignored;
  fs::resize_file(log, before, ignored);  // or another try would follow a part of the line
  fail_on_storage(log, "write", cause);
}

std::vector<nlohmann::ordered_json> read_log(const fs::path& log, int iteration, std::size_t most) {
  std::deque<std::string> lines;
  scan_log(log, iteration, [&](const std::string& line) {
    lines.push_back(line);
    if (lines.size() > most) lines.pop_front();
  });
  std::vector<nlohmann::ordered_json> values;
  for (const std::string& line : lines) {
    auto value = nlohmann::ordered_json::parse(line, nullptr, false);
    if (value.is_object()) values.push_back(std::move(value));
  }
  return values;
}

void trim_log(const fs::path& log, int iteration) {
  if (fs::exists(log)) fs::resize_file(log, scan_log(log, iteration, [](const std::string&) {}));
}

void sync_log(const fs::path& log) {
  const Descriptor file(open(log.c_str(), O_WRONLY | O_CLOEXEC));
  if (*file >= 0 && fdatasync(*file) == 0) return;
  // A log may not have begun, and some file systems cannot sync.
  if (!std::ranges::contains(std::array{ENOENT, EINVAL, ENOSYS, ENOTSUP}, errno)) fail_on_storage(log, "write");
}

}  // namespace cairn
