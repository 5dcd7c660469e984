#pragma once

#include <new>

#include <sys/mman.h>

#include "engine/cpu/cpu_device.h"

namespace cairn::test {

// A CPU that grants any amount of memory, for tests that touch little of it.
class SparseCpu : public CpuDevice {
 public:
  SparseCpu() : CpuDevice(1) {}

  Buffer allocate(std::size_t bytes) override {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    return {static_cast<std::byte*>(start), [bytes](std::byte* mapped) { munmap(mapped, bytes); }};
  }
};

}  // namespace cairn::test
