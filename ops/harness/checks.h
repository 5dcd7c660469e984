#pragma once

// A check runs every trial of a case, and returns what went wrong.

#include <string>
#include <vector>

#include "engine/runtime/device.h"
#include "ops/harness/trial.h"

namespace cairn::selftest {

using Failures = std::vector<std::string>;

// The outputs equal the reference, and the gradients its central differences, with and without fusion. No guard band
// changes, and every run gives the same bits. With a `peer`, all results equal that device's too.
Failures check_results(Case::Body body, Device& device, Device* peer = nullptr);

}  // namespace cairn::selftest
