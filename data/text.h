#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/limits.h"
#include "data/names.h"
#include "engine/io/text.h"

// Small helpers for what users write.
namespace cairn {

// Nothing unless the text is a finite number.
inline std::optional<double> to_number(std::string_view text) {
  const std::string_view digits = trim(text, " \t\r\n+");
  double value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size() || !std::isfinite(value)) return std::nullopt;
  return value;
}

// The same, or an InputError that names it as `what`.
inline double parse_number(std::string_view text, std::string_view what) {
  const std::optional<double> value = to_number(text);
  if (!value) reject("{} should be a number such as 12 or 12.5, not \"{:.40}\"", what, text);
  return *value;
}

// What tools write where they have no value.
inline bool is_placeholder(std::string_view text) {
  constexpr std::array<std::string_view, 9> kWords = {"",    "nan", "-nan",      "null",       "none",
                                                      "n/a", "na",  "undefined", "unspecified"};
  return std::ranges::contains(kWords, lower_case(std::string(trim(text))));
}

inline bool parse_flag(std::string_view text, std::string_view what) {
  const std::string word = lower_case(std::string(trim(text)));
  if (word == "true" || word == "yes") return true;
  if (is_placeholder(word) || word == "false" || word == "no") return false;
  return parse_number(text, what) > 0;
}

// A no-break space looks like a space, and an e with an accent like an é. Neither must make a second class.
inline std::string parse_class_name(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  std::string name;
  for (std::size_t at = 0; (at = text.find(kNoBreakSpace)) != std::string_view::npos;) {
    name.append(text.substr(0, at)) += ' ';
    text.remove_prefix(at + kNoBreakSpace.size());
  }
  return composed(trim(name.append(text)));
}

// A path as any system writes it, or the one in a URL.
inline fs::path parse_path(std::string_view text) {
  std::string path(without_url(trim(text)));
  std::ranges::replace(path, '\\', '/');
  return path;
}

// "/a/b/c" gives "a/b/c", "b/c" and "c".
inline std::vector<std::string> path_endings(const fs::path& path) {
  if (path.native().size() > kMaxPathBytes) reject("a path is longer than the limit of {} bytes", kMaxPathBytes);
  const std::string whole = path.lexically_normal().relative_path().string();
  std::vector<std::string> endings;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (at == 0 || whole[at - 1] == '/') endings.push_back(whole.substr(at));
  }
  return endings;
}

inline bool has_extension(const fs::path& path, std::string_view lower) {
  return lower_case(path.extension()) == lower;
}

// For long lists of names, as it makes no path.
inline bool has_ending(std::string_view name, std::string_view lower) {
  return name.size() >= lower.size() && lower_case(std::string(name.substr(name.size() - lower.size()))) == lower;
}

// Calls visit(line, its number from 1) for each line that is not blank, without the separators that spreadsheets leave.
template <class Visit>
void for_each_line(std::string_view text, const Visit& visit) {
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trim(text.substr(0, end), " \t,;\x1A");  // Windows' copy ends a file with Ctrl-Z
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    if (!line.empty()) visit(line, number);
  }
}

inline bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

// Such as the ._NAME files that macOS leaves beside each file in an archive.
inline bool is_hidden(const fs::path& path) { return path.filename().string().starts_with('.'); }

}  // namespace cairn
