#include "tools/cli/yaml_edit.h"

#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

namespace cairn {

void set_in_yaml(std::string& yaml, const std::string& key, const std::string& value) {
  auto lines = yaml | std::views::split('\n') | std::ranges::to<std::vector<std::string>>();
  std::size_t begin = 0;  // the lines of the section that the next part of the key is in
  std::size_t end = lines.size() - 1;
  std::string indent;
  const auto parts = key | std::views::split('.') | std::ranges::to<std::vector<std::string>>();
  for (const std::string& part : parts) {
    const std::string opening = indent + part + ':';
    while (begin < end && !lines[begin].starts_with(opening)) ++begin;
    if (begin == end) lines.insert(lines.begin() + begin, opening);
    if (begin == end && indent.empty()) lines.insert(lines.begin() + begin++, "");
    indent += "  ";
    for (end = begin + 1; lines[end].starts_with(indent);) ++end;
    if (&part == &parts.back()) {
      lines[begin] = fmt::format("{} {}", opening, value);
      lines.erase(lines.begin() + begin + 1, lines.begin() + end);
    } else if (lines[begin].starts_with(opening + " {")) {  // it gets a line for each of its keys
      const YAML::Node mapping = YAML::Load(lines[begin].substr(opening.size()));
      lines[begin] = opening;
      for (const auto& pair : mapping) {
        lines.insert(lines.begin() + end++, indent + pair.first.Scalar() + ": " + YAML::Dump(pair.second));
      }
    }
    ++begin;
  }
  yaml = fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace cairn
