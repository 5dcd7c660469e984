#pragma once

// What eval and predict share.

#include <vector>

#include "engine/file.h"

namespace cairn {

// Refuses an output that is a folder, one of the inputs, or a file in an input that is a folder.
void protect_inputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs);

// On a terminal only.
void show_progress(int done, std::size_t total);

}  // namespace cairn
