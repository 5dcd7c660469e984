#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

namespace cairn {

// Exit statuses.
constexpr int kBadInputStatus = 2;
constexpr int kFaultStatus = 3;

// Both write to standard error, and a closed one is no failure.
void say(const std::string& line);
// On a terminal, the next line replaces this one.
void say_in_passing(const std::string& line);
bool on_terminal();

// One line. Bytes that are not UTF-8, as a file's name may hold, are replaced.
std::string json_line(const nlohmann::ordered_json& value);

// For a command that is shown to the user: quoted where a shell would change it.
std::string shell_word(const std::string& word);
// The same, and never taken for an option.
std::string shell_path(const std::filesystem::path& path);

// As the 4 of "4(x2)".
std::optional<int> leading_integer(std::string_view text);

}  // namespace cairn
