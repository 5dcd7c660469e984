#pragma once

#include <string>

#include "engine/file.h"

namespace cairn {

// A path as it is. For hf://OWNER/NAME, that model's model.safetensors in the user's cache, downloaded if it is not
// there yet.
fs::path fetch_weights(const std::string& source);

bool needs_download(const std::string& source);

}  // namespace cairn
