#include "tools/train/console.h"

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

}  // namespace cairn
