#pragma once

#include "engine/runtime/kernel.h"

namespace cairn {

// Writes to an address that nothing maps: SIGSEGV on a CPU, and a sticky error on a GPU. One item.
struct WriteAstray {
  std::uintptr_t address = 256;

  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  CAIRN_SHARED void operator()(Index) const { *reinterpret_cast<volatile std::int32_t*>(address) = 1; }
};
CAIRN_CUDA_KERNEL(WriteAstray);

}  // namespace cairn
