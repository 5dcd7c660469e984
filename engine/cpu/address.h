#pragma once

#include <string>

namespace cairn {

// The address at which other hosts most likely reach this one: that of its name, or else of the interface with the
// default route, or else of any that is up. It is loopback only where there is no other.
std::string reachable_address();

}  // namespace cairn
