#pragma once

// A pack is W neighbouring channels: one vector register on a CPU, one or two 16-byte accesses on a GPU.
// Tensors start on 256 bytes and W divides the channels, so every pack is aligned.

#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/graph/floats.h"

namespace cairn {

#ifdef __CUDACC__

template <int W>
struct alignas(W < 4 ? 4 * W : 16) FloatPack {
  float lanes[W];

  CAIRN_SHARED float operator[](int lane) const { return lanes[lane]; }
  template <class Rule>
  CAIRN_SHARED static FloatPack from(Rule rule) {
    FloatPack result;
    for (int i = 0; i < W; ++i) result.lanes[i] = rule(i);
    return result;
  }
  CAIRN_SHARED FloatPack operator+(FloatPack b) const {
    return from([&](int i) { return lanes[i] + b[i]; });
  }
  CAIRN_SHARED FloatPack operator-(FloatPack b) const {
    return from([&](int i) { return lanes[i] - b[i]; });
  }
  CAIRN_SHARED FloatPack operator*(FloatPack b) const {
    return from([&](int i) { return lanes[i] * b[i]; });
  }
  CAIRN_SHARED FloatPack operator/(FloatPack b) const {
    return from([&](int i) { return lanes[i] / b[i]; });
  }
  CAIRN_SHARED FloatPack operator+(float b) const {
    return from([&](int i) { return lanes[i] + b; });
  }
  CAIRN_SHARED FloatPack operator-(float b) const {
    return from([&](int i) { return lanes[i] - b; });
  }
  CAIRN_SHARED FloatPack operator*(float b) const {
    return from([&](int i) { return lanes[i] * b; });
  }
  CAIRN_SHARED FloatPack& operator+=(FloatPack b) { return *this = *this + b; }
};

// Lane by lane, a <= b ? then : otherwise. A NaN in a or b gives `otherwise`.
template <int W>
CAIRN_SHARED FloatPack<W> if_at_most(FloatPack<W> a, FloatPack<W> b, FloatPack<W> then, FloatPack<W> otherwise) {
  return FloatPack<W>::from([&](int i) { return a[i] <= b[i] ? then[i] : otherwise[i]; });
}

// a * b + c. A GPU rounds it once and a CPU twice, so it is not for results that decide a tie.
template <int W>
CAIRN_SHARED FloatPack<W> multiply_add(FloatPack<W> a, float b, FloatPack<W> c) {
  return FloatPack<W>::from([&](int i) { return fmaf(a[i], b, c[i]); });
}

template <int W>
CAIRN_SHARED FloatPack<W> square_root(FloatPack<W> a) {
  return FloatPack<W>::from([&](int i) { return sqrtf(a[i]); });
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
CAIRN_SHARED FloatPack<W> load_f32(const float* from) {
  return *reinterpret_cast<const FloatPack<W>*>(from);
}

template <int W>
CAIRN_SHARED void store_f32(float* to, FloatPack<W> pack) {
  *reinterpret_cast<FloatPack<W>*>(to) = pack;
}

template <int W, bool kReadOnly>
CAIRN_SHARED FloatPack<W> load_bf16(const std::uint16_t* from) {
  if constexpr (W == 8) {
    const auto* whole = reinterpret_cast<const uint4*>(from);
#ifdef __CUDA_ARCH__
    const uint4 bits = kReadOnly ? __ldg(whole) : *whole;
#else
    const uint4 bits = *whole;
#endif
    const std::uint32_t pairs[] = {bits.x, bits.y, bits.z, bits.w};
    return FloatPack<W>::from(
        [&](int i) { return std::bit_cast<float>(i % 2 == 0 ? pairs[i / 2] << 16 : pairs[i / 2] & 0xFFFF0000U); });
  } else {
    return FloatPack<W>::from([&](int i) { return from_bf16(from[i]); });
  }
}

template <int W>
CAIRN_SHARED void store_bf16(std::uint16_t* to, FloatPack<W> pack) {
  if constexpr (W == 8) {
    const auto pair = [&](int i) { return to_bf16_pair(pack[i], pack[i + 1]); };
    *reinterpret_cast<uint4*>(to) = {pair(0), pair(2), pair(4), pair(6)};
  } else {
    for (int i = 0; i < W; ++i) to[i] = to_bf16(pack[i]);
  }
}

#else

template <class T, int W>
struct Vector {
  typedef T Type __attribute__((vector_size(sizeof(T) * W)));  // NOLINT(modernize-use-using): an alias drops the size
};
template <int W>
using FloatPack = Vector<float, W>::Type;

template <int W>
FloatPack<W> load_f32(const float* from) {
  FloatPack<W> pack;
  memcpy(&pack, __builtin_assume_aligned(from, sizeof pack), sizeof pack);
  return pack;
}

template <int W>
void store_f32(float* to, FloatPack<W> pack) {
  memcpy(__builtin_assume_aligned(to, sizeof pack), &pack, sizeof pack);
}

template <int W, bool kReadOnly>
FloatPack<W> load_bf16(const std::uint16_t* from) {
  typename Vector<std::uint16_t, W>::Type bits;
  memcpy(&bits, from, sizeof bits);
  return reinterpret_cast<FloatPack<W>>(__builtin_convertvector(bits, typename Vector<std::uint32_t, W>::Type) << 16);
}

template <int W>
void store_bf16(std::uint16_t* to, FloatPack<W> pack) {
  const auto rounded = round_to_bf16(reinterpret_cast<Vector<std::uint32_t, W>::Type>(pack));
  const auto bits = __builtin_convertvector(rounded, typename Vector<std::uint16_t, W>::Type);
  memcpy(to, &bits, sizeof bits);
}

template <class Pack>
Pack multiply_add(Pack a, float b, Pack c) {
  return a * b + c;
}

template <class Pack>
Pack square_root(Pack a) {
  for (std::size_t lane = 0; lane < sizeof a / sizeof(float); ++lane) a[lane] = std::sqrt(a[lane]);
  return a;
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

// What one compilation of a kernel knows of the activations that it loads and stores.
enum class Access {
  any,     // each says whether it is f32 or bf16
  bf16,    // all are bf16. With no branch before each load, a GPU can overlap them.
  strict,  // as `any`, and a pack that a GPU would find misaligned is an error
};

// Ends a strict CPU's launch as it would a GPU's.
[[noreturn]] void fail_on_misaligned_pack();

// The packs of a row that one work item handles: all of them on a CPU, and mostly one on a GPU. Iterating gives each
// pack's first channel.
template <int W, Access kAccess = Access::any, bool kOnePack = false>
struct PackRange {
  using Pack = FloatPack<W>;
  static constexpr int kWidth = W;
  static constexpr bool kAllBf16 = kAccess == Access::bf16;

  struct Iterator {
    Index channel;
    bool moved = false;  // tells the compiler that a loop over one pack is none

    CAIRN_SHARED Index operator*() const { return channel; }
    CAIRN_SHARED void operator++() { *this = {channel + W, true}; }
    CAIRN_SHARED bool operator!=(Iterator end) const { return kOnePack ? !moved : channel < end.channel; }
  };

  Index first;
  Index last;  // exclusive

  CAIRN_SHARED Iterator begin() const { return {first}; }
  CAIRN_SHARED Iterator end() const { return {last}; }

  // Calls body(first channel, sums) for runs of packs. `sums` is an array of zeros, one for each pack of the run, which
  // can stay in registers while the body finds its terms.
  template <class Body>
  CAIRN_SHARED void in_runs(Body body) const {
    Index c = first;
    const auto runs_of = [&]<int kPacks> {
      for (; c + kPacks * W <= last; c += kPacks * W) body(c, std::array<Pack, kPacks>{});
    };
    if constexpr (kOnePack) {
      body(c, std::array<Pack, 1>{});
    } else {
      runs_of.template operator()<8>();
      if constexpr (W == 16) runs_of.template operator()<4>();
      runs_of.template operator()<1>();
    }
  }

  CAIRN_SHARED static Pack zero() { return Pack{}; }
  // Each lane is rule(its number).
  template <class Rule>
  CAIRN_SHARED static Pack from(Rule rule) {
    alignas(Pack) float values[W];
    for (int lane = 0; lane < W; ++lane) values[lane] = rule(lane);
    return load_f32<W>(values);
  }

  CAIRN_SHARED static Pack load(const float* from) { return load_f32<W>(aligned(from)); }
  CAIRN_SHARED static void store(float* to, Pack pack) { store_f32<W>(aligned(to), pack); }

  template <bool kReadOnly = false>
  CAIRN_SHARED static Pack load(Floats from) {
    return is_bf16(from) ? load_bf16<W, kReadOnly>(aligned(from.bf16())) : load(from.f32());
  }
  // A load from a tensor that the launch does not write.
  CAIRN_SHARED static Pack read(Floats from) { return load<true>(from); }
  CAIRN_SHARED static void store(Floats to, Pack pack) {
    is_bf16(to) ? store_bf16<W>(aligned(to.bf16()), pack) : store(to.f32(), pack);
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

 private:
  CAIRN_SHARED static bool is_bf16(Floats values) { return kAllBf16 || values.is_bf16; }

  template <class T>
  CAIRN_SHARED static T* aligned(T* address) {
    if constexpr (kAccess == Access::strict) {
      if (reinterpret_cast<std::uintptr_t>(address) % smaller<std::size_t>(W * sizeof(T), 16) != 0) {
        fail_on_misaligned_pack();
      }
    }
    return address;
  }
};

template <class Packs>
using PackOf = Packs::Pack;

}  // namespace cairn
