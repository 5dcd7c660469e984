// A patch is the source's pixels under the kernel, end to end (im2col).

#include <algorithm>

#include "engine/cpu/lowering.h"
#include "engine/runtime/cpu_launch.h"

namespace cairn {
namespace {

// Result j along an axis lies at result_first + j * result_step. Its tap t multiplies the source at
// source_first + j * source_step + t by the kernel at tap_first + t * tap_step.
struct Axis {
  Index source_size, result_size;
  Index results, result_first, result_step;
  Index taps, source_first, source_step;
  Index tap_first, tap_step;

  bool covers_source() const { return taps == 1 && source_step == 1 && results == source_size; }
  // Those that miss the padding, when tap 0 is at `position` in the source.
  Span taps_inside(Index position) const {
    const Index first = std::max<Index>(-position, 0);
    return {first, std::min(taps, source_size - position) - first};
  }
};

Axis forward_axis(Index size, Index kernel_size, Index stride) {
  const Index results = ceil_div(size, stride);
  return {size, results, results, 0, 1, kernel_size, -(kernel_size / 2), stride, 0, 1};
}

// The pixels of x that lie `phase` past a multiple of the stride all meet the same taps of the kernel, perhaps none.
Axis gradient_axis(Index size, Index kernel_size, Index stride, Index phase) {
  const Index pad = kernel_size / 2;
  const Index first = ceil_div(phase - pad + pad * stride, stride) - pad;
  const Index taps = (phase + pad) / stride + 1 - first;
  return {ceil_div(size, stride),       size,   ceil_div(size - phase, stride), phase, stride, taps, first, 1,
          phase + pad - first * stride, -stride};
}

// Copies exactly, widens, or rounds.
void copy_floats(Floats from, Index count, Floats to) {
  if (from.is_bf16 == to.is_bf16) {
    std::copy(from.data, (from + count).data, to.data);
  } else if (from.is_bf16) {
    std::transform(from.bf16(), from.bf16() + count, to.f32(), from_bf16);
  } else {
    std::transform(from.f32(), from.f32() + count, to.bf16(), to_bf16);
  }
}

template <class Body>
void for_each_row(const Block& block, Body body) {
  parallel_for(block.rows.size, [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) body(block.rows.first + row);
  });
}

void read_matrix(Floats matrix, Index width, const Block& to) {
  for_each_row(
      to, [&](Index row) { copy_floats(matrix + (row * width + to.columns.first), to.columns.size, to.row(row)); });
}

// Item: a row of the block.
struct WriteDirectResults {
  Operands operands;
  Axis down;
  Axis across;
  Block from;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    const Index row = from.rows.first + item;
    const Index at = pixel(row) * operands.result_channels + from.columns.first;
    for (const Index c : packs) {
      auto value = packs.load(from.row(row).f32() + c);
      if (operands.bias) value += packs.load(operands.bias + (from.columns.first + c));
      operands.epilogue.store(packs, operands.result, at + c, value);
    }
  }

  Index pixel(Index row) const {
    if (across.result_step == 1) return row;
    const Index line = row / across.results;
    const Index y = line / down.results * down.result_size + down.result_first + line % down.results * down.result_step;
    return y * across.result_size + across.result_first + row % across.results * across.result_step;
  }
};

class Direct final : public Lowering {
 public:
  Direct(const Convolution& convolution, Isa isa, Axis down, Axis across)
      : operands_(convolution), isa_(isa), kernel_size_(convolution.kernel_size), down_(down), across_(across) {
    rows = convolution.batch * down.results * across.results;
    depth = down.taps * across.taps * operands_.source_channels;
    columns = operands_.result_channels;
    block_rows = 480;
    is_bf16 = operands_.source.is_bf16 && isa >= Isa::avx512_bf16;
    transposed_weights = convolution.pass == Convolution::Pass::forward;
    if (down.covers_source() && across.covers_source()) dense_patches = operands_.source;
    if (across.result_step == 1) dense_results = operands_.result;
    if (transposed_weights || kernel_size_ == 1) dense_weights = operands_.weights;
  }

  // Each line of the kernel is one run of the source, less what lies in the padding or outside the block.
  void read_patches(const Block& to) const override {
    if (dense_patches) return read_matrix(dense_patches, depth, to);
    const Index channels = operands_.source_channels;
    const Index run = across_.taps * channels;
    const Index source_line = across_.source_size * channels;
    for_each_row(to, [&](Index row) {
      const Index line = row / across_.results;
      const Index top = down_.source_first + line % down_.results * down_.source_step;
      const Index left = across_.source_first + row % across_.results * across_.source_step;
      const Span lines = down_.taps_inside(top);
      const Span pixels = across_.taps_inside(left);
      if (lines.size < down_.taps || pixels.size < across_.taps) clear_floats(to.row(row), to.columns.size);
      const Floats corner =
          operands_.source + ((line / down_.results * down_.source_size + top) * source_line + left * channels);
      const Floats patch = to.row(row);
      for (Index tap = lines.first; tap < lines.end(); ++tap) {
        const Index first = std::max(tap * run + pixels.first * channels, to.columns.first);
        const Index end = std::min(tap * run + pixels.end() * channels, to.columns.end());
        if (first >= end) continue;
        copy_floats(corner + (tap * (source_line - run) + first), end - first, patch + (first - to.columns.first));
      }
    });
  }

  void read_results(const Block& to) const override { read_matrix(dense_results, columns, to); }

  void read_weights(const Block& to) const override {
    if (transposed_weights) return read_matrix(dense_weights, depth, to);
    for_each_row(to, [&](Index row) {
      const Index tap = row / operands_.source_channels;
      const Index y = down_.tap_first + tap / across_.taps * down_.tap_step;
      const Index x = across_.tap_first + tap % across_.taps * across_.tap_step;
      const Index from = (row % operands_.source_channels * kernel_size_ + y) * kernel_size_ + x;
      copy_floats(operands_.weights + (from * columns + to.columns.first), to.columns.size, to.row(row));
    });
  }

  void write_results(const Block& from) const override {
    auto* run = run_avx2<1, WriteDirectResults>;
    const Index sizes = columns | from.columns.first | from.columns.size;
    if (sizes % 8 == 0) run = run_avx2<8, WriteDirectResults>;
    if (sizes % 16 == 0 && isa_ >= Isa::avx512) run = run_avx512<WriteDirectResults>;
    run({operands_, down_, across_, from}, {0, from.rows.size, 0, from.columns.size});
  }

  void write_weights(const Block& from) const override {
    for_each_row(from, [&](Index row) {
      copy_floats(from.row(row), from.columns.size, operands_.weights + (row * depth + from.columns.first));
    });
  }

 private:
  Operands operands_;
  Isa isa_;
  Index kernel_size_;
  Axis down_;
  Axis across_;
};

}  // namespace

std::vector<std::unique_ptr<Lowering>> lower_directly(const Convolution& convolution, Isa isa) {
  const bool backward = convolution.pass == Convolution::Pass::data_gradient;
  const auto axis = [&](Index size, Index phase) {
    return backward ? gradient_axis(size, convolution.kernel_size, convolution.stride, phase)
                    : forward_axis(size, convolution.kernel_size, convolution.stride);
  };
  const Index phases = backward ? convolution.stride : 1;
  std::vector<std::unique_ptr<Lowering>> lowerings;
  lowerings.reserve(phases * phases);
  for (Index phase = 0; phase < phases * phases; ++phase) {
    lowerings.push_back(std::make_unique<Direct>(convolution, isa, axis(convolution.height, phase / phases),
                                                 axis(convolution.width, phase % phases)));
  }
  return lowerings;
}

}  // namespace cairn
