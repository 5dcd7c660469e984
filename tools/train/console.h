#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

namespace cairn {

// Both write to standard error, and a closed one is no failure.
void say(const std::string& line);
// On a terminal, the next line replaces this one.
void say_in_passing(const std::string& line);
bool on_terminal();

// One line. Bytes that are not UTF-8, as a file's name may hold, are replaced.
std::string json_line(const nlohmann::ordered_json& value);

}  // namespace cairn
