#include "engine/io/console.h"

#include <algorithm>
#include <charconv>
#include <cstdio>

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace cairn {

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

void say(const std::string& line) { std::fprintf(stderr, "%s%s\n", on_terminal() ? "\r\33[K" : "", line.c_str()); }

void say_in_passing(const std::string& line) {
  // Wrapping is off for this line, or a narrow terminal would keep its first half.
  std::fprintf(stderr, on_terminal() ? "\r\33[K\33[?7l%s\33[?7h" : "%s\n", line.c_str());
}

std::string json_line(const nlohmann::ordered_json& value) {
  return value.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

std::optional<int> leading_integer(std::string_view text) {
  int number = 0;
  return std::from_chars(text.begin(), text.end(), number).ec == std::errc{} ? std::optional(number) : std::nullopt;
}

std::string shell_word(const std::string& word) {
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_./=+-").contains(static_cast<char>(letter));
  };
  if (std::ranges::all_of(word, plain)) return word;
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

std::string shell_path(const std::filesystem::path& path) {
  return shell_word(path.string().starts_with('-') ? "./" + path.string() : path.string());
}

}  // namespace cairn
