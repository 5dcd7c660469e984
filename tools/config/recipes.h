#pragma once

#include <optional>

#include "engine/io/file.h"

namespace cairn {

// The shipped recipe of this name, such as "coco/mask_r50". It may be written as "configs/coco/mask_r50.yaml".
std::optional<fs::path> find_recipe(const fs::path& name);

// Every name, with commas between them.
std::string recipe_names();

}  // namespace cairn
