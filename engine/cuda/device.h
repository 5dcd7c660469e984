#pragma once

#include <memory>

#include "engine/cuda/diagnosis.h"
#include "engine/runtime/device.h"

namespace cairn {

// Opens the GPU that gather_cuda_facts chose, once require_usable has passed it. Throws InputError where it is too
// full to start on.
std::unique_ptr<Device> open_cuda_device(const CardFacts& card);

}  // namespace cairn
