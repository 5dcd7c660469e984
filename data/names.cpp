#include "data/names.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>

#include <fmt/format.h>
#include <utf8proc.h>

#include "data/text.h"

namespace cairn {
namespace {

std::string map_unicode(std::string_view text, int options) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  utf8proc_uint8_t* bytes = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &bytes,
                                 static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> owner(bytes, std::free);
  return size < 0 ? std::string(text) : std::string(bytes, bytes + size);
}

}  // namespace

std::string composed(std::string_view text) { return map_unicode(text, 0); }

std::string folded(std::string_view text) {
  return lower_case(map_unicode(text, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
}

std::string class_key(std::string_view name) {
  const std::string text = folded(name);
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  std::string key;
  for (std::size_t at = 0; at < text.size(); ++at) {
    // The hyphens of 1-10, -5 and A- mean something.
    const bool is_inside = at > 0 && at + 1 < text.size();
    const bool joins_words = text[at] == '-' ? is_inside : std::string_view(" \t_").contains(text[at]);
    if (!joins_words || (is_inside && is_digit(text[at - 1]) && is_digit(text[at + 1]))) key += text[at];
  }
  return key;
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr std::size_t kShown = 10;
  const std::size_t shown = std::min(names.size(), kShown);
  const std::string text = fmt::format("{}", fmt::join(names.begin(), names.begin() + shown, ", "));
  return shown == names.size() ? text : fmt::format("{} and {} more", text, names.size() - shown);
}

std::string unescaped(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char* digits = text.data() + at + 1;
    unsigned char byte = 0;
    const bool is_escape =
        text[at] == '%' && at + 2 < text.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    plain += is_escape && byte != 0 ? static_cast<char>(byte) : text[at];
    if (is_escape && byte != 0) at += 2;
  }
  return plain;
}

std::string_view without_url(std::string_view name) {
  constexpr std::string_view kLocalFile = "/local-files/?d=";  // Label Studio's
  if (const std::size_t at = name.find(kLocalFile); at != std::string_view::npos) {
    return name.substr(at + kLocalFile.size());
  }
  const std::size_t scheme = name.find("://");
  if (scheme == std::string_view::npos || scheme < 2) return name;  // C://photos is a path
  name.remove_prefix(scheme + 3);
  name = name.substr(0, name.find('?'));
  return name.substr(0, name.find('#', name.rfind('.') + 1));
}

}  // namespace cairn
