#include "engine/cpu/convolution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <exception>
#include <numeric>

#include <omp.h>

#include "engine/io/error.h"
#include "engine/runtime/cpu_launch.h"

namespace cairn {
namespace {

constexpr Index kLine = 16;       // f32s in a cache line
constexpr Index kKernelRows = 6;  // what oneDNN's kernels hold in registers
constexpr Index kKernelColumns = 64;
// On AVX2, oneDNN multiplies in place, and rows that are wider than this evict each other from the cache.
constexpr Index kWidestOnAvx2 = 256;

// A product's rows are padded to a multiple of this, which leaves oneDNN eight sizes to generate for each doubling.
Index row_step(Index rows) {
  return kKernelRows * std::bit_floor<std::size_t>(std::max<Index>(rows / (8 * kKernelRows), 1));
}
Index padded(Index rows) { return round_up(rows, row_step(rows)); }

// Cuts a length into pieces of one size, but for a shorter last one.
struct Cut {
  Index length;
  Index size;

  Index pieces() const { return ceil_div(length, size); }
  Span operator[](Index piece) const { return {piece * size, std::min(size, length - piece * size)}; }
};

// Blocks of at most `most` rows that need no padding, as even as can be when `ways` threads share them.
Cut cut_rows(Index rows, Index most, Index ways) {
  const Index live = std::max<Index>(rows, 1);
  return {rows, padded(ceil_div(live, round_up(ceil_div(live, most - most % row_step(most)), ways)))};
}

// Even pieces of at most `most` columns, but of a cache line at least.
Cut cut_columns(Index columns, Index most) {
  const Index step = most >= kKernelColumns ? kKernelColumns : kLine;
  const Index pieces = ceil_div(columns, std::max(most - most % step, step));
  return {columns, std::min(round_up(ceil_div(columns, pieces), step), columns)};
}

// Points the block at `matrix`, whose rows have `width` elements, if it lies there densely and in the right type.
bool borrow(Block& block, Floats matrix, Index width) {
  if (!matrix || matrix.is_bf16 != block.data.is_bf16 || block.columns.size != width) return false;
  block.data = matrix + block.rows.first * width;
  return true;
}

void clear_rows(const Lowering& lowering, const Block& block, Span rows) {
  for (Index plane = 0; plane < lowering.planes; ++plane) {
    clear_floats(block.row(rows.first) + plane * block.plane_stride, rows.size * block.columns.size);
  }
}

// A place in each thread's scratch memory, for blocks of up to some size.
class Room {
 public:
  // An odd number of cache lines between planes spreads them over the cache's sets.
  Room(const Lowering& lowering, Index offset, Index elements)
      : lowering_(lowering), offset_(offset), plane_stride_(round_up(elements, 2 * kLine) + kLine) {}

  // The elements of a plane that three rooms can share.
  static Index capacity(const Lowering& lowering, Index bytes) {
    return std::min(bytes, lowering.most_bytes) / 4 / lowering.planes - 3 * 3 * kLine;
  }

  Index elements() const { return lowering_.planes * plane_stride_; }
  Index end() const { return offset_ + 4 * elements(); }

  Block sums(std::byte* scratch, Span rows, Span columns) const {
    return {rows, columns, {scratch + offset_, false}, plane_stride_};
  }
  Block weights(std::byte* scratch, Span columns) const {
    Block block{{0, lowering_.depth}, columns, {scratch + offset_, lowering_.is_bf16}, plane_stride_};
    if (lowering_.transposed_weights) std::swap(block.rows, block.columns);
    const Index width = lowering_.transposed_weights ? lowering_.depth : lowering_.columns;
    if (!borrow(block, lowering_.dense_weights, width)) lowering_.read_weights(block);
    return block;
  }
  Block patches(std::byte* scratch, Span rows, Span columns) const {
    return read_padded(scratch, rows, columns, &Lowering::read_patches, lowering_.dense_patches, lowering_.depth);
  }
  Block results(std::byte* scratch, Span rows, Span columns) const {
    return read_padded(scratch, rows, columns, &Lowering::read_results, lowering_.dense_results, lowering_.columns);
  }

 private:
  Block read_padded(std::byte* scratch, Span rows, Span columns, void (Lowering::*read)(const Block&) const,
                    Floats dense, Index width) const {
    Block block{rows, columns, {scratch + offset_, lowering_.is_bf16}, plane_stride_};
    const Span padding{rows.end(), padded(rows.size) - rows.size};
    if (padding.size == 0 && borrow(block, dense, width)) return block;
    (lowering_.*read)(block);
    clear_rows(lowering_, block, padding);
    return block;
  }

  const Lowering& lowering_;
  Index offset_;  // in bytes
  Index plane_stride_;
};

void multiply_planes(Multiplier& multiplier, Index planes, const Product& product, const Block& a, const Block& b,
                     const Block& c) {
  for (Index plane = 0; plane < planes; ++plane)
    multiplier.multiply(product, a.plane(plane), b.plane(plane), c.plane(plane).f32());
}

}  // namespace

Operands::Operands(const Convolution& convolution) {
  const auto floats = [&](void* data) {
    return Floats{static_cast<std::byte*>(data), convolution.dtype == DType::bf16};
  };
  source = floats(convolution.x);
  weights = floats(convolution.w);
  result = floats(convolution.y);
  bias = floats(convolution.bias);
  epilogue = {floats(convolution.addend), floats(convolution.gate), convolution.relu};
  source_channels = convolution.in_channels;
  result_channels = convolution.out_channels;
  if (convolution.pass == Convolution::Pass::data_gradient) {
    std::swap(source, result);
    std::swap(source_channels, result_channels);
  }
}

std::size_t Convolver::workspace_bytes(int threads) { return threads * (std::size_t{threads <= 4 ? 16U : 8U} << 20); }

Convolver::Convolver(Isa isa, int threads, Buffer workspace)
    : isa_(isa),
      threads_(threads),
      scratch_bytes_(workspace_bytes(threads) / threads),
      workspace_(std::move(workspace)),
      multipliers_(threads) {}

void Convolver::run(Convolution convolution) {
  if (convolution.count != nullptr) convolution.batch = std::clamp<Index>(*convolution.count, 0, convolution.batch);
  const auto compute = [&](const Lowering& lowering) {
    if (convolution.pass == Convolution::Pass::weight_gradient) return compute_weights(lowering);
    if (lowering.rows > 0) compute_results(lowering);
  };
  if (winograd_wins(convolution, isa_)) return compute(*lower_by_winograd(convolution, isa_));
  for (const auto& lowering : lower_directly(convolution, isa_)) compute(*lowering);
}

void Convolver::deal(Index items, const std::function<void(Index, Index)>& body) const {
  if (items == 0) return;
  std::exception_ptr failure;

#pragma omp parallel num_threads(threads_)
  {
    const SignalsHeld held;
    omp_set_num_threads(1);  // lasts until the region ends
#pragma omp for schedule(dynamic) nowait
    for (Index item = 0; item < items; ++item) {
      try {
        body(item, omp_get_thread_num());
      } catch (...) {
#pragma omp critical
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// The weights are cut into panels of columns, and each panel meets every block of rows. Threads take whole panels while
// there are enough to go round, and then share the rest.
void Convolver::compute_results(const Lowering& lowering) {
  const Index depth = lowering.depth;
  const Index capacity = Room::capacity(lowering, scratch_bytes_);
  // Whole rows of results stream through memory best, unless there are too few of them to go round.
  Index widest = isa_ == Isa::avx2 && !lowering.transposed_weights ? kWidestOnAvx2 : 2048;
  if (lowering.rows <= lowering.block_rows * threads_) {
    widest = std::min(widest, round_up(ceil_div(lowering.columns, threads_), kKernelColumns));
  }
  const Cut panels = cut_columns(lowering.columns, std::min(widest, capacity * 5 / 8 / std::max<Index>(depth, 1)));
  const Index own_panels = panels.pieces() / threads_ * threads_;
  const Index shared_panels = panels.pieces() - own_panels;
  const Index most_rows = std::min(lowering.block_rows, (capacity - depth * panels.size) / (depth + panels.size));
  if (most_rows < kKernelRows) reject("a layer sums {} inputs for each output, which is too many for the CPU", depth);
  const Cut blocks = cut_rows(lowering.rows, most_rows, threads_ / std::gcd(threads_, shared_panels));

  const Room for_weights(lowering, 0, depth * panels.size);
  const Room for_patches(lowering, for_weights.end(), blocks.size * depth);
  const Room for_sums(lowering, for_patches.end(), blocks.size * panels.size);

  const auto compute_block = [&](Span rows, Span columns, const Block& weights, Index thread) {
    const Product product{.rows = padded(rows.size),
                          .columns = columns.size,
                          .depth = depth,
                          .is_bf16 = lowering.is_bf16,
                          .transposed_b = lowering.transposed_weights};
    Block sums = for_sums.sums(scratch(thread), rows, columns);
    if (product.rows == rows.size) borrow(sums, lowering.dense_results, lowering.columns);
    if (depth == 0) {
      clear_rows(lowering, sums, rows);
    } else {
      const Block patches = for_patches.patches(scratch(thread), rows, {0, depth});
      multiply_planes(multipliers_[thread], lowering.planes, product, patches, weights, sums);
    }
    lowering.write_results(sums);
  };

  deal(own_panels, [&](Index panel, Index thread) {
    const Block weights = for_weights.weights(scratch(thread), panels[panel]);
    for (Index block = 0; block < blocks.pieces(); ++block)
      compute_block(blocks[block], panels[panel], weights, thread);
  });
  std::vector<Block> shared(shared_panels);
  for (Index i = 0; i < shared_panels; ++i) shared[i] = for_weights.weights(scratch(i), panels[own_panels + i]);
  deal(shared_panels * blocks.pieces(), [&](Index item, Index thread) {
    const Index i = item % shared_panels;
    compute_block(blocks[item / shared_panels], panels[own_panels + i], shared[i], thread);
  });
}

// The weights are cut into tiles, each a sum over every block of rows. Threads take whole tiles while there are enough
// to go round. Each of the rest is summed in parts, which are then added in order.
void Convolver::compute_weights(const Lowering& lowering) {
  const Index capacity = Room::capacity(lowering, scratch_bytes_);
  const Index widest = isa_ == Isa::avx2 ? kWidestOnAvx2 : 512;
  const Cut downs = cut_columns(lowering.columns, std::min<Index>(widest, std::sqrt(capacity)));
  const Cut acrosses = cut_columns(lowering.depth, std::min(widest, capacity / 2 / downs.size));
  const Index tiles = downs.pieces() * acrosses.pieces();
  const Index own_tiles = tiles / threads_ * threads_;
  const Index shared_tiles = tiles - own_tiles;
  const Index parts = shared_tiles > 0 ? threads_ / shared_tiles : 1;
  const Index most_rows = (capacity - downs.size * acrosses.size) / (downs.size + acrosses.size);
  // Each block both reads and writes the sums, so it needs more rows to repay that.
  const Cut blocks =
      cut_rows(lowering.rows, std::min<Index>(most_rows, std::max<Index>(lowering.block_rows, 96)), parts);

  const Room for_sums(lowering, 0, downs.size * acrosses.size);
  const Room for_results(lowering, for_sums.end(), blocks.size * downs.size);
  const Room for_patches(lowering, for_results.end(), blocks.size * acrosses.size);

  const auto sums_of = [&](Index tile, Index slot) {
    return for_sums.sums(scratch(slot), downs[tile % downs.pieces()], acrosses[tile / downs.pieces()]);
  };
  const auto sum_blocks = [&](const Block& sums, Index first, Index end, Index thread) {
    if (first == end) clear_rows(lowering, sums, sums.rows);
    for (Index block = first; block < end; ++block) {
      const Product product{.rows = sums.rows.size,
                            .columns = sums.columns.size,
                            .depth = padded(blocks[block].size),
                            .is_bf16 = lowering.is_bf16,
                            .transposed_a = true,
                            .accumulate = block > first};
      const Block results = for_results.results(scratch(thread), blocks[block], sums.rows);
      const Block patches = for_patches.patches(scratch(thread), blocks[block], sums.columns);
      multiply_planes(multipliers_[thread], lowering.planes, product, results, patches, sums);
    }
  };

  deal(own_tiles, [&](Index tile, Index thread) {
    sum_blocks(sums_of(tile, thread), 0, blocks.pieces(), thread);
    lowering.write_weights(sums_of(tile, thread));
  });
  deal(shared_tiles * parts, [&](Index slot, Index thread) {
    const Index part = slot % parts;
    sum_blocks(sums_of(own_tiles + slot / parts, slot), part * blocks.pieces() / parts,
               (part + 1) * blocks.pieces() / parts, thread);
  });
  for (Index i = 0; i < shared_tiles; ++i) {
    const Block total = sums_of(own_tiles + i, i * parts);
    parallel_for(parts > 1 ? for_sums.elements() : 0, [&](Index begin, Index end) {
      for (Index part = 1; part < parts; ++part) {
        const float* more = sums_of(own_tiles + i, i * parts + part).data.f32();
        for (Index at = begin; at < end; ++at) total.data.f32()[at] += more[at];
      }
    });
    lowering.write_weights(total);
  }
}

}  // namespace cairn
