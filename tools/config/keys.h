#pragma once

#include <string>
#include <vector>

#include "tools/config/config.h"

namespace cairn {

// In the order in which they are written. They hold until a setting is applied, as that may change the backbone.
std::vector<Key> keys_of(Config& config);

// Its type, and then its own.
std::vector<Key> backbone_keys(Polymorphic<Backbone>& backbone);

// Hands a setting, or each one inside it, to its key, and then that key to `on_set`.
void apply_setting(Config& config, const Setting& setting, const std::function<void(const Key&)>& on_set = {});

// Every key that a config may hold.
std::vector<std::string> key_names();

// The key or section that was most likely meant.
std::string nearest_key(const std::string& unknown);

}  // namespace cairn
