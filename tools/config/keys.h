#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/config/config.h"

namespace cairn {

struct Setting;

struct KeyRule {
  std::string name;
  OnResume on_resume;
};

// A key, tied to its place in one config.
struct Key {
  std::string name;
  OnResume on_resume;
  std::function<void(const Setting&)> read;
  std::function<std::string()> show;        // as a YAML value on one line
  std::vector<KeyRule> fields;              // the keys inside its value, which `read` also takes
  std::function<std::vector<Key>()> parts;  // of a head: those keys, or none while it is left out
};

// In the order in which they are written.
std::vector<Key> keys_of(Config& config);

// Hands a setting, or each one inside it, to its key.
void apply_setting(const std::vector<Key>& keys, const Setting& setting);

// Every key that a config may hold.
std::vector<std::string> key_names();

// The key or section that was most likely meant.
std::string nearest_key(const std::string& unknown);

// Of "model.rpn.samples", "samples".
inline std::string last_part(const std::string& name) { return name.substr(name.rfind('.') + 1); }

}  // namespace cairn
