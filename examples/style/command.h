#pragma once

#include <string>
#include <vector>

#include "engine/runtime/device.h"

namespace cairn::style {

// Runs a command line, whose first word is the program. Returns the exit status.
int run_command(const std::vector<std::string>& words, decltype(&open_device) open = open_device);

}  // namespace cairn::style
