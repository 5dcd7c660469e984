#pragma once

#include "engine/cuda/handles.h"
#include "engine/device.h"

namespace cairn {

// Throws InputError where one segment is too long for the workspace.
Task bind_sort(const KeySort& sort, const Queue& queue);

}  // namespace cairn
