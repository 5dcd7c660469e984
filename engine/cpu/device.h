#pragma once

#include <memory>

#include "engine/runtime/device.h"

namespace cairn {

// Sets how many threads the calling thread's parallel loops use, and returns that. 0 is every usable core.
int use_threads(int threads);

// Its commands must run on the thread that opened it. Throws InputError on an x86 processor without AVX2 and FMA.
std::unique_ptr<Device> open_cpu_device(int threads);

}  // namespace cairn
