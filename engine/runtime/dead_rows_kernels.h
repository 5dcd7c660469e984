#pragma once

#include <array>
#include <numeric>

#include "engine/runtime/device.h"
#include "engine/runtime/kernel.h"

namespace cairn {

// A library's weight gradient sums over dead rows too, which may hold anything. This zeroes them in x and y before it.
// The items take turns through both.
struct ClearDeadRows {
  static constexpr Index kItems = 4096;
  const std::int32_t* count;
  Index rows;
  std::array<Floats, 2> tensors;
  std::array<Index, 2> row_sizes;
  Index stretch;  // that an item clears in one turn

  static ClearDeadRows of(const Convolution& c) {
    const Index x_row = c.height * c.width * c.in_channels;
    const Index y_row = c.out_height() * c.out_width() * c.out_channels;
    return {c.count, c.batch, {c.floats(c.x), c.floats(c.y)}, {x_row, y_row}, std::gcd(std::gcd(x_row, y_row), 256)};
  }
  Work work() const { return {{.capacity = smaller(Index{kItems}, rows * row_sizes[0] / stretch)}, 1, stretch}; }

  template <class Packs>
  CAIRN_SHARED void operator()(Index item, Packs packs) const {
    const Index live = larger(*count, 0);
    const Index turn = smaller(Index{kItems}, rows * row_sizes[0] / stretch) * stretch;
    for (int i = 0; i < 2; ++i) {
      for (Index at = live * row_sizes[i] + item * stretch; at < rows * row_sizes[i]; at += turn) {
        for (const Index c : packs) packs.store(tensors[i] + (at + c), packs.zero());
      }
    }
  }
};
CAIRN_CUDA_KERNEL(ClearDeadRows);

}  // namespace cairn
