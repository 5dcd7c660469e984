#pragma once

#include <string>
#include <string_view>
#include <vector>

// One name has many spellings. Text that is not UTF-8 is taken byte by byte.
namespace cairn {

// Unicode's NFC. macOS stores é as an e and an accent, and other systems as one letter.
std::string composed(std::string_view text);

// For comparing: without case, compatibility forms such as full-width letters, and invisible characters.
std::string folded(std::string_view text);

// What the spellings of one class have in common: "Traffic_light" and "traffic light" give "trafficlight".
std::string class_key(std::string_view name);

// "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& names);

// With %20 and the like decoded.
std::string unescaped(std::string_view text);

// What the spellings of one file's name have in common.
inline std::string file_key(std::string_view name) { return folded(unescaped(name)); }

// The path in a URL. Any other name stays as it is.
std::string_view without_url(std::string_view name);

}  // namespace cairn
