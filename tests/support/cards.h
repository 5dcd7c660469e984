#pragma once

#include <array>
#include <string>

#include <fmt/core.h>

namespace cairn::test {

// A card that need not be here. The figures are assumed, not exported from one.
struct Card {
  const char* name;
  int capability;
  int processors;
  int blocks;  // these three are for each processor
  int threads;
  int shared_kib;
  int cache_mib;
  int memory_gib;
  int bus_bits;
  int clock_mhz;
  int memory_clock_mhz;

  bool has_bf16() const { return capability >= 80; }

  // As cuDNN describes a card, so that CudnnPlanner can plan without one.
  std::string json() const {
    const int reserved_kib = capability >= 80 ? 1 : 0;
    return fmt::format(R"({{
      "deviceName": "{}", "deviceVer": {}, "driverVer": 13000, "cudaDeviceId": 0, "pciDeviceId": 0, "isTccDriver": 0,
      "supportCoopLaunch": 1, "multiProcessorCount": {}, "warpSize": 32, "maxCtasPerSM": {}, "maxThreadsPerSM": {},
      "maxThreadsPerBlock": 1024, "maxBlockSize": [1024, 1024, 64], "maxGridSize": [2147483647, 65535, 65535],
      "maxRegistersPerSM": 65536, "regsPerBlock": 65536, "maxSharedMemoryPerBlock": 49152,
      "maxSharedMemoryPerBlockOptin": {}, "reservedSharedMemoryPerBlock": {}, "l2CacheSize": {}, "totalGlobalMem": {},
      "memoryBusWidth": {}, "smClockRateKHz": {}, "memClockRateKHz": {}}})",
                       name, 10 * capability, processors, blocks, threads, (shared_kib - reserved_kib) << 10,
                       reserved_kib << 10, cache_mib << 20, std::size_t{1073741824} * memory_gib, bus_bits,
                       1000 * clock_mhz, 1000 * memory_clock_mhz);
  }
};

constexpr Card kH100{"NVIDIA H100 80GB HBM3", 90, 132, 32, 2048, 228, 50, 79, 5120, 1980, 2619};
constexpr std::array kCards{
    Card{"Tesla T4", 75, 40, 16, 1024, 64, 4, 15, 256, 1590, 5001},
    Card{"NVIDIA A100-SXM4-80GB", 80, 108, 32, 2048, 164, 40, 79, 5120, 1410, 1593},
    Card{"NVIDIA GeForce RTX 4090", 89, 128, 24, 1536, 100, 72, 23, 384, 2520, 10501},
    kH100,
    Card{"NVIDIA GeForce RTX 5090", 120, 170, 24, 1536, 100, 96, 31, 512, 2407, 14001},
};

}  // namespace cairn::test
