#pragma once

#include <cstdint>

#include "engine/runtime/kernel.h"

namespace cairn {

// Item: a row of an image, whose channels are its W * 3 values.
struct NormalizeImage {
  // A figure for each colour, repeated to fill a pack that starts at any of the three.
  struct alignas(64) Colours {
    float from[3][16];
  };
  Colours mean;
  Colours deviation;
  Index height;
  Index row_size;
  const std::uint8_t* pixels;
  Finite sizes;
  Floats y;

  template <class Packs>
  CAIRN_SHARED void operator()(Index row, Packs packs) const {
    const Index image = row / height;
    const bool inside = static_cast<float>(row - image * height) < sizes[2 * image + 1];
    const auto end = packs.zero() + (inside ? 3 * std::ceil(sizes[2 * image]) : 0);
    const auto lanes = packs.from([](int lane) { return static_cast<float>(lane); });
    for (const Index c : packs) {
      const std::uint8_t* bytes = pixels + row * row_size + c;
      const int colour = static_cast<int>(c) % 3;
      const auto values = packs.from([&](int lane) { return static_cast<float>(bytes[lane]); });
      const auto normal = (values - packs.load(mean.from[colour])) / packs.load(deviation.from[colour]);
      packs.store(y + (row * row_size + c), if_at_most(end, lanes + static_cast<float>(c), packs.zero(), normal));
    }
  }
};
CAIRN_CUDA_KERNEL(NormalizeImage);

}  // namespace cairn
