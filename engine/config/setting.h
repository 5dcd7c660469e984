#pragma once

// One key and its value as the user gave them, and the YAML forms of values.

#include <string>
#include <vector>

#include <yaml-cpp/yaml.h>

#include "engine/io/file.h"

namespace cairn {

struct Range {
  double low = 0;
  double high = 0;
  int step = 0;  // of a whole number, which must be a multiple of it
};

// Each conversion throws an InputError that names the place, the key and what was expected.
struct Setting {
  std::string key;  // dotted; empty for a whole file
  YAML::Node value;
  fs::path file;  // empty for the command line
  int line = 0;

  static Setting from_yaml(const std::string& yaml, const fs::path& file);
  static Setting from_argument(const std::string& argument);

  std::vector<Setting> children() const;  // of a mapping
  std::vector<Setting> items() const;     // of a list; any other value is a list of one

  bool is_null() const { return value.IsNull(); }
  bool flag() const;
  double number(Range range) const;
  std::string text() const;
  fs::path path() const;  // with a leading ~ expanded
  // From the file's folder, or the working folder.
  fs::path absolute_path() const;

  std::string place() const;
  [[noreturn]] void expect(const std::string& expectation) const;
};

// Absolute, without dots or a last slash.
fs::path tidy_path(const fs::path& path);

std::string yaml_text(const std::string& text);
// Takes a number as fmt prints it.
std::string yaml_number(std::string digits);

}  // namespace cairn
