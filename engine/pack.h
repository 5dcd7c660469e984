#pragma once

// A pack is W neighbouring channels: one vector register on a CPU, one or two 16-byte accesses on a GPU.
// Tensors start on 256 bytes and W divides the channels, so every pack is aligned.

#include <cstring>

#include "engine/reals.h"

namespace cairn {

#ifdef __CUDACC__

template <int W>
struct alignas(W < 4 ? 4 * W : 16) Lanes {
  float lanes[W];

  CAIRN_SHARED float operator[](int lane) const { return lanes[lane]; }
  template <class Rule>
  CAIRN_SHARED static Lanes from(Rule rule) {
    Lanes result;
    for (int i = 0; i < W; ++i) result.lanes[i] = rule(i);
    return result;
  }
  CAIRN_SHARED Lanes operator+(Lanes b) const {
    return from([&](int i) { return lanes[i] + b[i]; });
  }
  CAIRN_SHARED Lanes operator-(Lanes b) const {
    return from([&](int i) { return lanes[i] - b[i]; });
  }
  CAIRN_SHARED Lanes operator*(Lanes b) const {
    return from([&](int i) { return lanes[i] * b[i]; });
  }
  CAIRN_SHARED Lanes operator/(Lanes b) const {
    return from([&](int i) { return lanes[i] / b[i]; });
  }
  CAIRN_SHARED Lanes operator+(float b) const {
    return from([&](int i) { return lanes[i] + b; });
  }
  CAIRN_SHARED Lanes operator-(float b) const {
    return from([&](int i) { return lanes[i] - b; });
  }
  CAIRN_SHARED Lanes operator*(float b) const {
    return from([&](int i) { return lanes[i] * b; });
  }
  CAIRN_SHARED Lanes& operator+=(Lanes b) { return *this = *this + b; }
};

// Lane by lane, a <= b ? then : otherwise. A NaN in a or b gives `otherwise`.
template <int W>
CAIRN_SHARED Lanes<W> if_at_most(Lanes<W> a, Lanes<W> b, Lanes<W> then, Lanes<W> otherwise) {
  return Lanes<W>::from([&](int i) { return a[i] <= b[i] ? then[i] : otherwise[i]; });
}

// From sm_80 this is one instruction. It rounds as to_bf16 does, and NaN stays NaN.
CAIRN_SHARED inline std::uint32_t to_bf16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return to_bf16(low) | std::uint32_t{to_bf16(high)} << 16;
#endif
}

template <int W>
CAIRN_SHARED Lanes<W> load_f32(const float* from) {
  return *reinterpret_cast<const Lanes<W>*>(from);
}

template <int W>
CAIRN_SHARED void store_f32(float* to, Lanes<W> pack) {
  *reinterpret_cast<Lanes<W>*>(to) = pack;
}

template <int W>
CAIRN_SHARED Lanes<W> load_bf16(const std::uint16_t* from) {
  if constexpr (W == 8) {
    const uint4 bits = *reinterpret_cast<const uint4*>(from);
    const std::uint32_t pairs[] = {bits.x, bits.y, bits.z, bits.w};
    return Lanes<W>::from([&](int i) { return from_bf16(static_cast<std::uint16_t>(pairs[i / 2] >> i % 2 * 16)); });
  } else {
    return Lanes<W>::from([&](int i) { return from_bf16(from[i]); });
  }
}

template <int W>
CAIRN_SHARED void store_bf16(std::uint16_t* to, Lanes<W> pack) {
  if constexpr (W == 8) {
    const auto pair = [&](int i) { return to_bf16_pair(pack[i], pack[i + 1]); };
    *reinterpret_cast<uint4*>(to) = {pair(0), pair(2), pair(4), pair(6)};
  } else {
    for (int i = 0; i < W; ++i) to[i] = to_bf16(pack[i]);
  }
}

template <int W>
using PackOf = Lanes<W>;

#else

template <class T, int W>
struct Vector {
  typedef T Type __attribute__((vector_size(sizeof(T) * W)));  // NOLINT(modernize-use-using): an alias drops the size
};
template <int W>
using PackOf = typename Vector<float, W>::Type;

template <int W>
PackOf<W> load_f32(const float* from) {
  PackOf<W> pack;
  memcpy(&pack, __builtin_assume_aligned(from, sizeof pack), sizeof pack);
  return pack;
}

template <int W>
void store_f32(float* to, PackOf<W> pack) {
  memcpy(__builtin_assume_aligned(to, sizeof pack), &pack, sizeof pack);
}

template <int W>
PackOf<W> load_bf16(const std::uint16_t* from) {
  typename Vector<std::uint16_t, W>::Type bits;
  memcpy(&bits, from, sizeof bits);
  return reinterpret_cast<PackOf<W>>(__builtin_convertvector(bits, typename Vector<std::uint32_t, W>::Type) << 16);
}

template <int W>
void store_bf16(std::uint16_t* to, PackOf<W> pack) {
  const auto rounded = round_to_bf16(reinterpret_cast<typename Vector<std::uint32_t, W>::Type>(pack));
  const auto bits = __builtin_convertvector(rounded, typename Vector<std::uint16_t, W>::Type);
  memcpy(to, &bits, sizeof bits);
}

#endif

// For a float, and lane by lane for a CPU's pack.
template <class Pack>
CAIRN_SHARED Pack if_at_most(Pack a, Pack b, Pack then, Pack otherwise) {
  return a <= b ? then : otherwise;
}

template <class Pack>
CAIRN_SHARED Pack larger(Pack a, Pack b) {
  return if_at_most(a, b, b, a);
}

template <class Pack>
CAIRN_SHARED Pack smaller(Pack a, Pack b) {
  return if_at_most(a, b, a, b);
}

// The packs of a row that one work item handles: all of them on a CPU, one on a GPU. Iterating gives each pack's first
// channel.
template <int W>
struct Packs {
  using Pack = PackOf<W>;

  struct Iterator {
    Index channel;
    CAIRN_SHARED Index operator*() const { return channel; }
    CAIRN_SHARED void operator++() { channel += W; }
    CAIRN_SHARED bool operator!=(Iterator end) const { return channel < end.channel; }
  };

  Index first;
  Index last;  // exclusive

  CAIRN_SHARED Iterator begin() const { return {first}; }
  CAIRN_SHARED Iterator end() const { return {last}; }

  CAIRN_SHARED static Pack zero() { return Pack{}; }

  CAIRN_SHARED static Pack load(const float* from) { return load_f32<W>(from); }
  CAIRN_SHARED static void store(float* to, Pack pack) { store_f32<W>(to, pack); }

  CAIRN_SHARED static Pack load(Reals from) { return from.narrow ? load_bf16<W>(from.bf16()) : load(from.f32()); }
  CAIRN_SHARED static void store(Reals to, Pack pack) {
    to.narrow ? store_bf16<W>(to.bf16(), pack) : store(to.f32(), pack);
  }

  CAIRN_SHARED static float sum(Pack pack) {
    float total = 0;
    for (int lane = 0; lane < W; ++lane) total += pack[lane];
    return total;
  }

  // A bit for each lane that is above the threshold.
  CAIRN_SHARED static unsigned lanes_above(Pack pack, float threshold) {
    unsigned bits = 0;
    for (int lane = 0; lane < W; ++lane) bits |= static_cast<unsigned>(pack[lane] > threshold) << lane;
    return bits;
  }
};

}  // namespace cairn
