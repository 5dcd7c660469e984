// Winograd's F(4x4, 3x3) (Lavin and Gray, 2016): a 4x4 tile of results takes 36 products for each pair of channels,
// where the direct sum takes 144. With * for the product element by element,
//
//   y = A' [(B' x B) * (G w G')] A        dw = G' [(B' x B) * (A dy A')] G
//
// and the data gradient is the first of these with the kernel turned round. A row is a tile, and a plane one of the 36.

#include <array>

#include "engine/cpu/lowering.h"
#include "engine/runtime/cpu_launch.h"

namespace cairn {
namespace {

constexpr Index kTile = 4;
constexpr Index kPoints = 6;
constexpr Index kMostChannels = 1024;  // beyond it, too few columns of weights fit in scratch memory

template <std::size_t Rows, std::size_t Columns>
using Transform = std::array<std::array<float, Columns>, Rows>;

template <std::size_t Rows, std::size_t Columns>
constexpr Transform<Columns, Rows> transposed(const Transform<Rows, Columns>& matrix) {
  Transform<Columns, Rows> result{};
  for (std::size_t i = 0; i < Rows * Columns; ++i) result[i % Columns][i / Columns] = matrix[i / Columns][i % Columns];
  return result;
}

// The interpolation points are 0, p, -p, q, -q and infinity. These give half the rounding error of 1 and 2.
constexpr float kP = 0.625F;
constexpr float kQ = 1.5F;
constexpr float kPP = kP * kP;
constexpr float kQQ = kQ * kQ;
constexpr float kScaleP = 2 * kPP * (kPP - kQQ);
constexpr float kScaleQ = 2 * kQQ * (kQQ - kPP);

// clang-format off
constexpr Transform<6, 6> kBt = {{{kPP * kQQ, 0,         -kPP - kQQ, 0,          1, 0},
                                  {0,         -kP * kQQ, -kQQ,       kP,         1, 0},
                                  {0,         kP * kQQ,  -kQQ,       -kP,        1, 0},
                                  {0,         -kQ * kPP, -kPP,       kQ,         1, 0},
                                  {0,         kQ * kPP,  -kPP,       -kQ,        1, 0},
                                  {0,         kPP * kQQ, 0,          -kPP - kQQ, 0, 1}}};
constexpr Transform<6, 3> kG = {{{1 / (kPP * kQQ), 0,             0},
                                 {1 / kScaleP,     kP / kScaleP,  kPP / kScaleP},
                                 {1 / kScaleP,     -kP / kScaleP, kPP / kScaleP},
                                 {1 / kScaleQ,     kQ / kScaleQ,  kQQ / kScaleQ},
                                 {1 / kScaleQ,     -kQ / kScaleQ, kQQ / kScaleQ},
                                 {0,               0,             1}}};
constexpr Transform<4, 6> kAt = {{{1, 1,        1,         1,        1,         0},
                                  {0, kP,       -kP,       kQ,       -kQ,       0},
                                  {0, kPP,      kPP,       kQQ,      kQQ,       0},
                                  {0, kP * kPP, -kP * kPP, kQ * kQQ, -kQ * kQQ, 1}}};
// clang-format on
constexpr auto kA = transposed(kAt);
constexpr auto kGt = transposed(kG);

// Unrolling folds the constant factors away: zeros and ones cost nothing.
template <class Pack, std::size_t N>
Pack dot(const std::array<float, N>& factors, const Pack (&values)[N]) {
  Pack sum{};
  bool empty = true;
#pragma GCC unroll 6
  for (int i = N - 1; i >= 0; --i) {
    if (factors[i] == 0) continue;
    sum = empty ? values[i] * factors[i] : sum + values[i] * factors[i];
    empty = false;
  }
  return sum;
}

// Stores M X M' for the square X that `load` gives. Both take an element's row-major index.
template <const auto& M, class Load, class Store>
void transform_square(Load load, Store store) {
  constexpr int kOut = M.size();
  constexpr int kIn = M[0].size();
  using Pack = decltype(load(0));
  Pack half[kOut][kIn];
  for (int x = 0; x < kIn; ++x) {
    Pack column[kIn];
#pragma GCC unroll 6
    for (int y = 0; y < kIn; ++y) column[y] = load(y * kIn + x);
#pragma GCC unroll 6
    for (int y = 0; y < kOut; ++y) half[y][x] = dot(M[y], column);
  }
  for (int y = 0; y < kOut; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < kOut; ++x) store(y * kOut + x, dot(M[x], half[y]));
  }
}

// Transposes W packs of W lanes, by interleaving the two halves log2(W) times.
template <class Pack, int... Lane>
void transpose_packs(Pack* packs, std::integer_sequence<int, Lane...>) {
  constexpr int kW = sizeof...(Lane);
#pragma GCC unroll 4
  for (int round = 1; round < kW; round *= 2) {
    const Pack old[] = {packs[Lane]...};
#pragma GCC unroll 8
    for (int i = 0; i < kW / 2; ++i) {
      packs[2 * i] = __builtin_shufflevector(old[i], old[i + kW / 2], (Lane / 2 + Lane % 2 * kW)...);
      packs[2 * i + 1] = __builtin_shufflevector(old[i], old[i + kW / 2], (Lane / 2 + Lane % 2 * kW + kW / 2)...);
    }
  }
}

// A tile's pixels are visited in an order that the processor's own prefetcher cannot follow.
void prefetch_next_tile(Floats at, Index channels) { __builtin_prefetch((at + kTile * channels).data); }

struct Tiling {
  Index height;
  Index width;

  Index per_image() const { return ceil_div(height, kTile) * ceil_div(width, kTile); }

  // The pixels of the square of `Side` around a tile, with -1 outside the image.
  template <int Side>
  std::array<Index, Side * Side> pixels(Index tile) const {
    const Index image = tile / per_image();
    const Index top = tile % per_image() / ceil_div(width, kTile) * kTile - (Side - kTile) / 2;
    const Index left = tile % ceil_div(width, kTile) * kTile - (Side - kTile) / 2;
    std::array<Index, Side * Side> result;
    for (Index y = top; y < top + Side; ++y) {
      for (Index x = left; x < left + Side; ++x) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        result[(y - top) * Side + x - left] = inside ? (image * height + y) * width + x : -1;
      }
    }
    return result;
  }
};

// Item: a tile of the block.
template <const auto& M>
struct ReadTiles {
  Tiling tiling;
  Floats map;
  Index channels;
  Block to;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    const auto pixels = tiling.pixels<M[0].size()>(to.rows.first + item);
    float* row = to.row(to.rows.first + item).f32();
    for (const Index c : packs) {
      transform_square<M>(
          [&](int i) {
            if (pixels[i] < 0) return packs.zero();
            const Floats from = map + (pixels[i] * channels + to.columns.first + c);
            prefetch_next_tile(from, channels);
            return packs.load(from);
          },
          [&](int plane, auto value) { packs.store(row + plane * to.plane_stride + c, value); });
    }
  }
};

// Item: a tile of the block.
struct WriteTiles {
  Tiling tiling;
  Operands operands;
  Block from;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    const auto pixels = tiling.pixels<kTile>(from.rows.first + item);
    const float* row = from.row(from.rows.first + item).f32();
    for (const Index c : packs) {
      const Index channel = from.columns.first + c;
      const auto bias = operands.bias ? packs.load(operands.bias + channel) : packs.zero();
      transform_square<kAt>([&](int plane) { return packs.load(row + plane * from.plane_stride + c); },
                            [&](int i, auto value) {
                              if (pixels[i] < 0) return;
                              const Index at = pixels[i] * operands.result_channels + channel;
                              for (const Floats map : {operands.result, operands.epilogue.gate}) {
                                if (map) prefetch_next_tile(map + at, operands.result_channels);
                              }
                              operands.epilogue.store(packs, operands.result, at, value + bias);
                            });
    }
  }
};

// Item: W rows of the block. Its rows are C and its columns K in the forward pass, and the reverse in the data
// gradient.
struct ReadWindows {
  Floats weights;
  Index in_channels;
  bool forward;
  Block to;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    constexpr int kWidth = Packs::kWidth;
    const Index row = to.rows.first + item * kWidth;
    for (const Index offset : packs) {
      const Index column = to.columns.first + offset;
      const Floats corner = weights + (forward ? column * 9 * in_channels + row : row * 9 * in_channels + column);
      PackOf<Packs> taps[9][kWidth];
      for (int k = 0; k < kWidth; ++k) {
        for (int tap = 0; tap < 9; ++tap)
          taps[forward ? tap : 8 - tap][k] = packs.load(corner + (k * 9 + tap) * in_channels);
      }
      for (int tap = 0; forward && tap < 9; ++tap)
        transpose_packs(taps[tap], std::make_integer_sequence<int, kWidth>());
      for (int i = 0; i < kWidth; ++i) {
        float* first = to.row(row + i).f32() + offset;
        transform_square<kG>([&](int tap) { return taps[tap][i]; },
                             [&](int plane, auto value) { packs.store(first + plane * to.plane_stride, value); });
      }
    }
  }
};

// Item: a row of the block, which is one of the K.
struct WriteWindows {
  Floats weights;
  Index in_channels;
  Block from;

  template <class Packs>
  void operator()(Index item, Packs packs) const {
    const Index k = from.rows.first + item;
    const Floats kernel_size = weights + (k * 9 * in_channels + from.columns.first);
    for (const Index c : packs) {
      transform_square<kGt>([&](int plane) { return packs.load(from.row(k).f32() + plane * from.plane_stride + c); },
                            [&](int tap, auto value) { packs.store(kernel_size + (tap * in_channels + c), value); });
    }
  }
};

class Winograd final : public Lowering {
 public:
  Winograd(const Convolution& convolution, Isa isa)
      : operands_(convolution),
        tiling_{convolution.height, convolution.width},
        forward_(convolution.pass == Convolution::Pass::forward),
        lanes_(isa >= Isa::avx512 ? 16 : 8) {
    planes = kPoints * kPoints;
    rows = convolution.batch * tiling_.per_image();
    depth = operands_.source_channels;
    columns = operands_.result_channels;
    block_rows = 48;
    // Transforming tiles again for more panels costs less than blocks that fall out of the last cache. AVX2's products
    // need wide panels, as they pack their rows each time.
    if (isa >= Isa::avx512) most_bytes = 8 << 20;
    if (convolution.pass == Convolution::Pass::weight_gradient) most_bytes = 5 << 20;
  }

  void read_patches(const Block& to) const override {
    run(ReadTiles<kBt>{tiling_, operands_.source, depth, to}, to.rows.size, to);
  }
  void read_results(const Block& to) const override {
    run(ReadTiles<kA>{tiling_, operands_.result, columns, to}, to.rows.size, to);
  }
  void read_weights(const Block& to) const override {
    run(ReadWindows{operands_.weights, forward_ ? depth : columns, forward_, to}, to.rows.size / lanes_, to);
  }
  void write_results(const Block& from) const override {
    run(WriteTiles{tiling_, operands_, from}, from.rows.size, from);
  }
  void write_weights(const Block& from) const override {
    run(WriteWindows{operands_.weights, depth, from}, from.rows.size, from);
  }

 private:
  template <class Kernel>
  void run(const Kernel& kernel, Index items, const Block& block) const {
    auto* runner = lanes_ == 16 ? run_avx512<Kernel> : run_avx2<8, Kernel>;
    parallel_for(items, [&](Index begin, Index end) { runner(kernel, {begin, end, 0, block.columns.size}); });
  }

  Operands operands_;
  Tiling tiling_;
  bool forward_;
  Index lanes_;
};

}  // namespace

std::unique_ptr<Lowering> lower_by_winograd(const Convolution& convolution, Isa isa) {
  return std::make_unique<Winograd>(convolution, isa);
}

bool winograd_wins(const Convolution& convolution, Isa isa) {
  const auto fits = [](Index channels) { return channels % 16 == 0 && channels <= kMostChannels; };
  if (convolution.kernel_size != 3 || convolution.stride != 1) return false;
  if (!fits(convolution.in_channels) || !fits(convolution.out_channels)) return false;
  // Its products are f32, for bf16 would lose too much in them.
  const bool fast_direct = convolution.dtype == DType::bf16 && isa >= Isa::avx512_bf16;
  if (fast_direct && isa == Isa::amx) return false;
  // A tile costs about as much as 5 pixels summed directly in f32, and the weights' transform as much as 6 tiles.
  const Index tiles = convolution.batch * Tiling{convolution.height, convolution.width}.per_image();
  return (tiles + 6) * (fast_direct ? 10 : 5) < convolution.batch * convolution.height * convolution.width;
}

}  // namespace cairn
