#pragma once

#include <cstdint>
#include <memory>

#include "engine/runtime/collective.h"

namespace cairn {

// A CPU for tests, which fails where a GPU would:
//  - a work item is one pack, and the items run in an order that follows from `order`;
//  - a node's results and scratch are NaN before it runs;
//  - convolutions run over the dead rows too;
//  - the host crashes if it touches the device's memory, and throws if it copies or waits within a recording;
//  - a kernel's stray or misaligned access is a sticky error. Later work is dropped, but the host goes on until it
//  waits for the
//    device. That wait throws DeviceLost, and so does every call after it.
// It must outlive its buffers.
std::unique_ptr<Device> open_strict_cpu(std::uint32_t order, int threads = 0);

// The sums of `host` on a strict CPU. As on a GPU, it is the device's next work that waits for them, and not join().
std::unique_ptr<Collective> queue_sums(Device& strict, std::unique_ptr<Collective> host);

}  // namespace cairn
