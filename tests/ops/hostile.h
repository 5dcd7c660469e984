#pragma once

#include "ops/harness/checks.h"

namespace cairn::selftest {

// A bad index, count, box or number is named in the fault record, unless it is never used. Whatever the inputs hold, no
// guard band changes.
Failures check_hostile_inputs(Case::Body body, Device& device);

}  // namespace cairn::selftest
