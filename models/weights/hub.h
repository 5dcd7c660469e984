#pragma once

// A source of weights is a path, or hf://OWNER/NAME[@REVISION] for that model's model.safetensors on the hub.

#include <optional>
#include <string>

#include "engine/io/file.h"

namespace cairn {

// The file, downloaded with its config.json if the cache lacks it.
fs::path fetch_weights(const std::string& source);

// The file, if that takes no download.
std::optional<fs::path> find_weights(const std::string& source);

// The config.json that describes a source, if there is one. The weights are not downloaded.
std::optional<fs::path> fetch_description(const std::string& source);

// The same for a file that is here.
std::optional<fs::path> description_beside(const fs::path& weights);

}  // namespace cairn
