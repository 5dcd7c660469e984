#include "data/image/resize.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <vector>

#include "engine/graph/portable.h"

// Like Pillow, this filters across and then down, with fixed-point weights, and rounds to bytes after each pass.
namespace cairn {
namespace {

constexpr int kWeightBits = 22;
constexpr int kHalfWeight = 1 << (kWeightBits - 1);

// Output i is the sum over t < taps of weights[i * taps + t] × input[first[i] + t].
// Of the `out` outputs it makes `count`, from `skipped`.
struct TriangleFilter {
  TriangleFilter(int in, int out, int skipped, int count) : first(count) {
    const double scale = 1.0 * in / out;
    const double radius = std::max(scale, 1.0);
    taps = std::min(static_cast<int>(std::ceil(2 * radius)), in);
    weights.resize(static_cast<std::size_t>(count) * taps);
    for (int i = 0; i < count; ++i) {
      const double centre = (skipped + i + 0.5) * scale;
      first[i] = std::clamp(static_cast<int>(std::lround(centre - radius)), 0, in - taps);
      const auto weight = [&](int t) {
        return std::max(0.0, 1 - std::abs((first[i] + t - centre + 0.5) * (1 / radius)));
      };
      double sum = 0;
      for (int t = 0; t < taps; ++t) sum += weight(t);
      for (int t = 0; t < taps; ++t) {
        weights[i * taps + t] = static_cast<int>(std::lround(weight(t) / sum * (1 << kWeightBits)));
      }
    }
  }

  int taps;
  std::vector<int> first;
  std::vector<int> weights;
};

#ifdef __x86_64__
#define CAIRN_VECTORS [[gnu::target("avx2")]]
#else
#define CAIRN_VECTORS  // every aarch64 has NEON
#endif

// A pixel's three channels and one spare lane, at any address.
using PixelLanes = int __attribute__((vector_size(16), aligned(4), may_alias));

CAIRN_VECTORS void widen_row(const std::uint8_t* __restrict row, Index length, int* __restrict out) {
  for (Index i = 0; i < length; ++i) out[i] = row[i];
}

// Works from left to right, so that each pixel overwrites the spare lane of the one before.
CAIRN_VECTORS void blend_columns(const int* row, const TriangleFilter& filter, bool flip, int* sums) {
  const Index width = std::ssize(filter.first);
  const int taps = filter.taps;
  const int* first = filter.first.data();
  const int* weights = filter.weights.data();
  for (Index x = 0; x < width; ++x) {
    const Index source = flip ? width - 1 - x : x;
    const int* pixels = row + 3 * first[source];
    PixelLanes sum = {};
    for (int t = 0; t < taps; ++t) {
      sum += weights[source * taps + t] * *reinterpret_cast<const PixelLanes*>(pixels + 3 * t);
    }
    *reinterpret_cast<PixelLanes*>(sums + 3 * x) = sum;
  }
}

CAIRN_VECTORS void blend_rows(const std::uint8_t* __restrict rows, Index length, const int* weights, int taps,
                              int* __restrict sums) {
  for (Index i = 0; i < length; ++i) sums[i] = weights[0] * rows[i];
  for (int t = 1; t < taps; ++t) {
    const int weight = weights[t];
    for (Index i = 0; i < length; ++i) sums[i] += weight * rows[t * length + i];
  }
}

CAIRN_VECTORS void round_row(const int* __restrict sums, Index length, std::uint8_t* __restrict out) {
  for (Index i = 0; i < length; ++i) {
    out[i] = static_cast<std::uint8_t>(std::min((sums[i] + kHalfWeight) >> kWeightBits, 255));
  }
}

}  // namespace

Size resized_size(Size size, int short_side, int max_side) {
  const double scale = 1.0 * short_side / std::min(size.width, size.height);
  const bool wide = size.is_wide();
  const double width = wide ? scale * size.width : short_side;
  const double height = wide ? short_side : scale * size.height;
  const double shrink = std::min(1.0, max_side / std::max(width, height));
  const auto rounded = [&](double side) { return std::max(1, static_cast<int>(std::lround(side * shrink))); };
  return {rounded(width), rounded(height)};
}

Size padded_size(Size size, int multiple) {
  if (multiple < 1) throw std::logic_error("input.pad_to must be resolved before use");
  return {static_cast<int>(round_up(size.width, multiple)), static_cast<int>(round_up(size.height, multiple))};
}

void resize_image(const Image& image, Size size, bool flip, std::uint8_t* out, int out_width) {
  resize_window(image, size, {0, 0, size}, flip, out, out_width);
}

void resize_window(const Image& image, Size size, const Window& window, bool flip, std::uint8_t* out, int out_width) {
  const TriangleFilter across(image.size.width, size.width, window.x, window.size.width);
  const TriangleFilter down(image.size.height, size.height, window.y, window.size.height);
  const Index in_length = 3 * Index{image.size.width};
  const Index out_length = 3 * Index{window.size.width};
  std::vector<int> row(in_length + 1);
  std::vector<int> sums(out_length + 1);
  std::vector<std::uint8_t> halfway(image.size.height * out_length);
  for (Index y = down.first.front(); y < down.first.back() + down.taps; ++y) {
    widen_row(image.pixels.get() + y * in_length, in_length, row.data());
    blend_columns(row.data(), across, flip, sums.data());
    round_row(sums.data(), out_length, &halfway[y * out_length]);
  }
  for (Index y = 0; y < window.size.height; ++y) {
    blend_rows(&halfway[down.first[y] * out_length], out_length, &down.weights[y * down.taps], down.taps, sums.data());
    round_row(sums.data(), out_length, out + y * out_width * 3);
  }
}

}  // namespace cairn
