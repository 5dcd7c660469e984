#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "engine/graph/portable.h"

// The two headers clash, and give the same bits.
#ifdef __CUDACC__
#include <curand_philox4x32_x.h>
#else
#include <Random123/philox.h>
#endif

namespace cairn {

// Names one use of randomness (FNV-1a), so that no two uses share numbers.
constexpr std::uint32_t random_purpose(std::string_view name) {
  std::uint32_t hash = 2166136261U;
  for (const char letter : name) hash = (hash ^ static_cast<unsigned char>(letter)) * 16777619U;
  return hash;
}

// A sequence of random numbers as a pure function of these fields (Philox 4x32-10). There is no state to save.
struct Random {
  std::uint32_t seed = 0;
  std::uint32_t purpose = 0;
  std::uint32_t step = 0;
  std::uint32_t place = 0;  // of the image in the global batch

  // Words 4 * block to 4 * block + 3 of the sequence.
  CAIRN_SHARED std::array<std::uint32_t, 4> words(std::uint64_t block) const {
    const auto low = static_cast<std::uint32_t>(block);
    const auto high = static_cast<std::uint32_t>(block >> 32);
#if defined(__CUDA_ARCH__)
    const uint4 bits = curand_Philox4x32_10({low, high, step, place}, {seed, purpose});
    return {bits.x, bits.y, bits.z, bits.w};
#elif defined(__CUDACC__)
    __builtin_trap();  // nvcc's host pass only parses this: CPU kernels come from the C++ compiler
    return {low, high};
#else
    const auto bits = r123::Philox4x32{}({{low, high, step, place}}, {{seed, purpose}});
    return {bits[0], bits[1], bits[2], bits[3]};
#endif
  }

  CAIRN_SHARED std::uint32_t word(std::uint64_t index) const { return words(index / 4)[index % 4]; }

  // In [0, 1).
  CAIRN_SHARED float uniform(std::uint64_t index) const { return unit(word(index)); }
  CAIRN_SHARED static float unit(std::uint32_t word) { return static_cast<float>(word >> 8) * 0x1p-24F; }

  // In [0, limit).
  CAIRN_SHARED std::uint32_t below(std::uint32_t limit, std::uint64_t index) const {
    return static_cast<std::uint32_t>(std::uint64_t{word(index)} * limit >> 32);
  }
};

}  // namespace cairn
