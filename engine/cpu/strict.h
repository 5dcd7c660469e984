#pragma once

#include <cstdint>
#include <memory>

#include "engine/device.h"

namespace cairn {

// A CPU for tests, which fails where a GPU would:
//  - a work item is one pack, and the items run in an order that follows from `order`;
//  - a node's results and scratch are NaN before it runs;
//  - convolutions run over the dead rows too;
//  - the host crashes if it touches the device's memory, and throws if it copies or waits within a recording.
// It must outlive its buffers.
std::unique_ptr<Device> open_strict_cpu(std::uint32_t order, int threads = 0);

}  // namespace cairn
