#pragma once

#include <algorithm>
#include <string_view>

#include "engine/io/error.h"
#include "engine/io/file.h"

namespace cairn {

inline std::string_view trim(std::string_view text, std::string_view blanks = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// The text of a UTF-8 file, without its byte-order mark.
inline std::string_view utf8_text(std::string_view bytes, const fs::path& file) {
  if (bytes.substr(0, 4).contains('\0')) {
    reject("{}: the file is UTF-16 or not text; save it as UTF-8", file.string());
  }
  return bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace cairn
