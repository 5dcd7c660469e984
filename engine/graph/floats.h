#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "engine/graph/portable.h"

namespace cairn {

// The upper half of an f32's bits, rounded to the nearest even. NaN stays NaN. `Bits` is a u32 or a vector of them.
template <class Bits>
CAIRN_SHARED Bits round_to_bf16(Bits bits) {
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? (bits >> 16) | 0x40U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
}

CAIRN_SHARED inline std::uint16_t to_bf16(float value) {
  std::uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return static_cast<std::uint16_t>(round_to_bf16(bits));
}

CAIRN_SHARED inline float from_bf16(std::uint16_t half) {
  const std::uint32_t bits = std::uint32_t{half} << 16;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// A pointer to activations, which are stored as f32 or bf16 and computed on as f32. The type is the same for a whole
// launch: see Access in pack.h.
struct Floats {
  std::byte* data = nullptr;
  bool is_bf16 = false;

  CAIRN_SHARED explicit operator bool() const { return data != nullptr; }
  CAIRN_SHARED Floats operator+(Index elements) const { return {data + elements * (is_bf16 ? 2 : 4), is_bf16}; }
  CAIRN_SHARED float* f32() const { return reinterpret_cast<float*>(data); }
  CAIRN_SHARED std::uint16_t* bf16() const { return reinterpret_cast<std::uint16_t*>(data); }

  CAIRN_SHARED float operator[](Index at) const { return is_bf16 ? from_bf16(bf16()[at]) : f32()[at]; }
  CAIRN_SHARED void set(Index at, float value) const {
    if (is_bf16) {
      bf16()[at] = to_bf16(value);
    } else {
      f32()[at] = value;
    }
  }
};

}  // namespace cairn
