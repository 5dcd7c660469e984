#pragma once

#include <memory>

#include "engine/collective.h"

namespace cairn {

// Sums the memory of the calling thread's card with NCCL, and gathers with Gloo. Throws InputError in a build without
// NCCL.
std::unique_ptr<Collective> open_nccl(void* stream, const Membership& membership);

}  // namespace cairn
