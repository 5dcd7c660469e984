#pragma once

#include <algorithm>

#include <fmt/core.h>

#include "tools/config/keys.h"

namespace cairn::test {

// A key's value, as YAML.
inline std::string shown(Config config, const std::string& key) {
  const std::vector<Key> keys = keys_of(config);
  return keys.at(std::ranges::find(keys, key, &Key::name) - keys.begin()).show();
}

inline bool has_head(const Config& config, const std::string& name) { return shown(config, "model." + name) != "null"; }

// The setting that adds a head at a tiny size, with no need of data.
inline std::string tiny_head(const Head& head) {
  return fmt::format("model.{}={{convs: 1, channels: 8{}}}", head.facts.name,
                     head.skeleton() ? ", names: [top, foot]" : "");
}

}  // namespace cairn::test
