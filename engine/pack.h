#pragma once

// A pack is W neighbouring channels: one vector register on a CPU, one 16-byte access on a GPU.

#include <cstring>

#include "engine/reals.h"

namespace cairn {

#ifdef __CUDACC__

template <int W>
struct alignas(4 * W) Lanes {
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

template <int W>
CAIRN_SHARED Lanes<W> load_bf16(const std::uint16_t* from) {
  std::uint16_t bits[W];
  memcpy(bits, __builtin_assume_aligned(from, sizeof bits), sizeof bits);
  return Lanes<W>::from([&](int i) { return from_bf16(bits[i]); });
}

template <int W>
CAIRN_SHARED void store_bf16(std::uint16_t* to, Lanes<W> pack) {
  std::uint16_t bits[W];
  for (int i = 0; i < W; ++i) bits[i] = to_bf16(pack[i]);
  memcpy(__builtin_assume_aligned(to, sizeof bits), bits, sizeof bits);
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

template <class Pack>
Pack if_at_most(Pack a, Pack b, Pack then, Pack otherwise) {
  return a <= b ? then : otherwise;
}

#endif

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

  CAIRN_SHARED static Pack load(const float* from) {
    Pack pack;
    memcpy(&pack, __builtin_assume_aligned(from, kAlignment), sizeof pack);
    return pack;
  }

  CAIRN_SHARED static void store(float* to, Pack pack) {
    memcpy(__builtin_assume_aligned(to, kAlignment), &pack, sizeof pack);
  }

  CAIRN_SHARED static Pack load(Reals from) { return from.narrow ? load_bf16<W>(from.bf16()) : load(from.f32()); }
  CAIRN_SHARED static void store(Reals to, Pack pack) {
    to.narrow ? store_bf16<W>(to.bf16(), pack) : store(to.f32(), pack);
  }

  CAIRN_SHARED static float sum(Pack pack) {
    float total = 0;
    for (int lane = 0; lane < W; ++lane) total += pack[lane];
    return total;
  }

 private:
  // Tensors start on 256 bytes, and W divides the channels.
  static constexpr int kAlignment = 4 * W;
};

}  // namespace cairn
