#pragma once

// Each check runs every trial of a case, and returns what went wrong.

#include <string>
#include <vector>

#include "engine/runtime/device.h"
#include "ops/harness/trial.h"

namespace cairn::selftest {

using Failures = std::vector<std::string>;

// The outputs equal the reference, and the gradients its central differences, with and without fusion. No guard band
// changes, and every run gives the same bits. With a `peer`, all results equal that device's too.
Failures check_results(Case::Body body, Device& device, Device* peer = nullptr);

// A bad index, count, box or number is named in the fault record, unless it is never used. Whatever the inputs hold, no
// guard band changes.
Failures check_hostile_inputs(Case::Body body, Device& device);

}  // namespace cairn::selftest
