#include "data/resize.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "engine/portable.h"

namespace cairn {
namespace {

// Output i is the sum over t < taps of weights[i * taps + t] × input[first[i] + t].
struct TriangleFilter {
  TriangleFilter(int in, int out) : first(out) {
    const double scale = 1.0 * in / out;
    const double radius = std::max(scale, 1.0);
    taps = std::min(static_cast<int>(std::ceil(2 * radius)), in);
    weights.resize(static_cast<std::size_t>(out) * taps);
    for (int i = 0; i < out; ++i) {
      const double centre = (i + 0.5) * scale - 0.5;
      first[i] = std::clamp(static_cast<int>(std::floor(centre - radius)) + 1, 0, in - taps);
      const auto weight = [&](int t) { return std::max(0.0, 1 - std::abs(first[i] + t - centre) / radius); };
      double sum = 0;
      for (int t = 0; t < taps; ++t) sum += weight(t);
      for (int t = 0; t < taps; ++t) weights[i * taps + t] = static_cast<float>(weight(t) / sum);
    }
  }

  int taps;
  std::vector<int> first;
  std::vector<float> weights;
};

// A pixel's three channels and one spare lane, at any address.
using PixelLanes = float __attribute__((vector_size(16), aligned(4), may_alias));

void blend_rows(const std::uint8_t* __restrict rows, Index length, const float* weights, int taps,
                float* __restrict out) {
  std::fill_n(out, length, 0.0F);
  for (int t = 0; t < taps; ++t) {
    const float weight = weights[t];
    for (Index i = 0; i < length; ++i) out[i] += weight * rows[t * length + i];
  }
}

// Works from left to right, so that each pixel overwrites the spare lane of the one before.
void blend_columns(const float* row, const TriangleFilter& filter, bool flip, float* out) {
  const Index width = std::ssize(filter.first);
  const int taps = filter.taps;
  const int* first = filter.first.data();
  const float* weights = filter.weights.data();
  for (Index x = 0; x < width; ++x) {
    const Index source = flip ? width - 1 - x : x;
    const float* pixels = row + 3 * first[source];
    PixelLanes sum = {};
    for (int t = 0; t < taps; ++t) {
      sum += weights[source * taps + t] * *reinterpret_cast<const PixelLanes*>(pixels + 3 * t);
    }
    *reinterpret_cast<PixelLanes*>(out + 3 * x) = sum;
  }
}

void round_row(const float* __restrict row, Index length, std::uint8_t* __restrict out) {
  // NOLINTNEXTLINE(bugprone-incorrect-roundings): the values are not negative, and lround does not vectorise
  for (Index i = 0; i < length; ++i) out[i] = static_cast<std::uint8_t>(static_cast<int>(row[i] + 0.5F));
}

}  // namespace

Size resized_size(Size size, int short_side, int max_side) {
  const double scale = 1.0 * short_side / std::min(size.width, size.height);
  const bool wide = size.height < size.width;
  const double width = wide ? scale * size.width : short_side;
  const double height = wide ? short_side : scale * size.height;
  const double shrink = std::min(1.0, max_side / std::max(width, height));
  const auto rounded = [&](double side) { return std::max(1, static_cast<int>(std::lround(side * shrink))); };
  return {rounded(width), rounded(height)};
}

Size padded_size(Size size, int multiple) {
  return {static_cast<int>(round_up(size.width, multiple)), static_cast<int>(round_up(size.height, multiple))};
}

void resize_image(const Image& image, Size size, bool flip, std::uint8_t* out, int out_width) {
  const TriangleFilter down(image.size.height, size.height);
  const TriangleFilter across(image.size.width, size.width);
  const Index in_length = 3 * Index{image.size.width};
  const Index out_length = 3 * Index{size.width};
  std::vector<float> blended(in_length + 1);
  std::vector<float> resized(out_length + 1);
  for (Index y = 0; y < size.height; ++y) {
    blend_rows(image.pixels.get() + down.first[y] * in_length, in_length, &down.weights[y * down.taps], down.taps,
               blended.data());
    blend_columns(blended.data(), across, flip, resized.data());
    round_row(resized.data(), out_length, out + y * out_width * 3);
  }
}

}  // namespace cairn
