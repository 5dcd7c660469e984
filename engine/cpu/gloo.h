#pragma once

#include <memory>

#include "engine/runtime/collective.h"

namespace cairn {

// Sums and gathers host memory over TCP. It returns once every rank has come to the rendezvous.
std::unique_ptr<Collective> open_gloo(const Membership& membership);

}  // namespace cairn
