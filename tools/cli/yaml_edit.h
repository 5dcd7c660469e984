#pragma once

#include <string>

namespace cairn {

// Gives a dotted key a value of one line, in YAML that is indented by two spaces. Other lines keep their comments.
void set_in_yaml(std::string& yaml, const std::string& key, const std::string& value);

}  // namespace cairn
