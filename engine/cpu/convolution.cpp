#include "engine/cpu/convolution.h"

#include <algorithm>
#include <exception>

#include <omp.h>

#include "engine/cpu/launch.h"
#include "engine/error.h"

namespace cairn {
namespace {

// Products take rows in multiples of this, which bounds how many oneDNN generates. Its kernels hold 6 rows at a time.
constexpr Index kRowStep = 6;
constexpr Index kLine = 16;  // f32s in a cache line

// Cuts a length into pieces of one size, but for a shorter last one.
struct Cut {
  Index length;
  Index size;

  Index pieces() const { return ceil_div(length, size); }
  Span operator[](Index piece) const { return {piece * size, std::min(size, length - piece * size)}; }
};

// Pieces of at most `most` (or `step`), in multiples of `step`, as even as can be when `ways` threads share them.
Cut cut_evenly(Index length, Index most, Index step, Index ways = 1) {
  const Index pieces = round_up(ceil_div(length, std::max(most / step, Index{1}) * step), ways);
  return {length, length == 0 ? step : round_up(ceil_div(length, pieces), step)};
}

// Whole registers of oneDNN's kernels where there is room.
Cut cut_columns(Index length, Index most) {
  Cut cut = cut_evenly(length, most, most >= 64 ? 64 : kLine);
  cut.size = std::min(cut.size, length);
  return cut;
}

// A place in scratch memory for blocks of up to some size.
struct Room {
  Index offset;  // in bytes
  Index planes;
  Index plane_stride;

  // An odd number of cache lines between planes spreads them over the cache's sets.
  Room(Index offset, Index planes, Index elements)
      : offset(offset), planes(planes), plane_stride(round_up(elements, 2 * kLine) + kLine) {}

  Index end() const { return offset + planes * plane_stride * Index{sizeof(float)}; }
  Block block(std::byte* scratch, Span rows, Span columns, bool narrow = false) const {
    return {rows, columns, {scratch + offset, narrow}, plane_stride};
  }
  void clear(const Block& block, Span rows) const {
    for (Index plane = 0; plane < planes; ++plane) {
      const Reals first = block.row(rows.first) + plane * plane_stride;
      std::fill(first.data, (first + rows.size * block.columns.size).data, std::byte{});
    }
  }
};

// Points the block at `matrix`, whose rows have `width` elements, if it lies there densely and in the right type.
bool borrow(Block& block, Reals matrix, Index width) {
  if (!matrix || matrix.narrow != block.data.narrow || block.columns.size != width) return false;
  block.data = matrix + block.rows.first * width;
  return true;
}

}  // namespace

Operands::Operands(const Convolution& convolution) {
  const auto reals = [&](void* data) { return Reals{static_cast<std::byte*>(data), convolution.dtype == DType::bf16}; };
  source = reals(convolution.x);
  weights = reals(convolution.w);
  result = reals(convolution.y);
  bias = reals(convolution.bias);
  epilogue = {reals(convolution.addend), reals(convolution.gate), convolution.relu};
  source_channels = convolution.in_channels;
  result_channels = convolution.out_channels;
  if (convolution.pass == Convolution::Pass::data_gradient) {
    std::swap(source, result);
    std::swap(source_channels, result_channels);
  }
}

std::size_t Convolver::workspace_bytes(int threads) { return std::size_t{16} * threads << 20; }

Convolver::Convolver(Isa isa, int threads, Buffer workspace)
    : isa_(isa),
      threads_(threads),
      scratch_bytes_(workspace_bytes(threads) / threads),
      workspace_(std::move(workspace)),
      multipliers_(threads) {}

void Convolver::run(Convolution convolution) {
  if (convolution.count != nullptr) convolution.batch = std::clamp<Index>(*convolution.count, 0, convolution.batch);
  const auto compute = [&](const Lowering& lowering) {
    convolution.pass == Convolution::Pass::weight_gradient ? compute_weights(lowering) : compute_results(lowering);
  };
  if (winograd_wins(convolution, isa_)) return compute(*lower_by_winograd(convolution, isa_));
  for (const auto& lowering : lower_directly(convolution, isa_)) compute(*lowering);
}

void Convolver::deal(Index items, const std::function<void(Index, Index)>& body) const {
  if (items == 0) return;
  std::exception_ptr failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
  for (Index item = 0; item < items; ++item) {
    omp_set_num_threads(1);  // lasts until the loop ends
    try {
      body(item, omp_get_thread_num());
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// The weights are cut into panels of columns, and each panel meets every block of rows. Threads take whole panels while
// there are enough to go round, and then share the rest.
void Convolver::compute_results(const Lowering& lowering) {
  if (lowering.rows == 0) return;
  const Index planes = lowering.planes;
  const Index depth = lowering.depth;
  const Index floats = scratch_bytes_ / sizeof(float) / planes - 9 * kLine;
  const Index most_rows = planes > 1 ? 48 : 240;
  const bool few_rows = lowering.rows <= most_rows * threads_;
  const Index most_columns = std::min<Index>(few_rows ? 64 : 256, floats * 5 / 8 / std::max<Index>(depth, 1));
  const Cut panels = cut_columns(lowering.columns, most_columns);
  const Index own_panels = panels.pieces() / threads_ * threads_;
  const Index shared_panels = panels.pieces() - own_panels;
  const Index room_for_rows = (floats - depth * panels.size) / (depth + panels.size);
  if (room_for_rows < kRowStep) reject("a layer sums {} inputs for each output, which is too many for the CPU", depth);
  const Cut blocks =
      cut_evenly(lowering.rows, std::min(most_rows, room_for_rows), kRowStep, own_panels > 0 ? 1 : threads_);

  const Room for_weights(0, planes, depth * panels.size);
  const Room for_patches(for_weights.end(), planes, blocks.size * depth);
  const Room for_sums(for_patches.end(), planes, blocks.size * panels.size);

  const auto read_panel = [&](Span columns, Index thread) {
    Block weights = for_weights.block(scratch(thread), {0, depth}, columns, lowering.narrow);
    if (lowering.transposed_weights) std::swap(weights.rows, weights.columns);
    if (!borrow(weights, lowering.dense_weights, lowering.transposed_weights ? depth : lowering.columns)) {
      lowering.read_weights(weights);
    }
    return weights;
  };
  const auto compute_block = [&](Span rows, Span columns, const Block& weights, Index thread) {
    const Product product{.rows = round_up(rows.size, kRowStep),
                          .columns = columns.size,
                          .depth = depth,
                          .narrow = lowering.narrow,
                          .transposed_b = lowering.transposed_weights};
    Block patches = for_patches.block(scratch(thread), rows, {0, depth}, lowering.narrow);
    if (product.rows > rows.size || !borrow(patches, lowering.dense_patches, depth)) {
      lowering.read_patches(patches);
      for_patches.clear(patches, {rows.end(), product.rows - rows.size});
    }
    const Block sums = for_sums.block(scratch(thread), rows, columns);
    if (depth == 0) for_sums.clear(sums, rows);
    for (Index plane = 0; depth > 0 && plane < planes; ++plane) {
      multipliers_[thread].multiply(product, patches.plane(plane), weights.plane(plane), (float*)sums.plane(plane));
    }
    lowering.write_results(sums);
  };

  deal(own_panels, [&](Index panel, Index thread) {
    const Block weights = read_panel(panels[panel], thread);
    for (Index block = 0; block < blocks.pieces(); ++block)
      compute_block(blocks[block], panels[panel], weights, thread);
  });
  std::vector<Block> shared;
  for (Index i = 0; i < shared_panels; ++i) shared.push_back(read_panel(panels[own_panels + i], i));
  deal(shared_panels * blocks.pieces(), [&](Index item, Index thread) {
    const Index i = item % shared_panels;
    compute_block(blocks[item / shared_panels], panels[own_panels + i], shared[i], thread);
  });
}

// The weights are cut into tiles, each a sum over every block of rows. Threads take whole tiles while there are enough
// to go round. Each of the rest is summed in parts, which are then added in order.
void Convolver::compute_weights(const Lowering& lowering) {
  const Index planes = lowering.planes;
  const Index floats = scratch_bytes_ / sizeof(float) / planes - 9 * kLine;
  const Cut downs = cut_columns(lowering.columns, 256);
  const Cut acrosses = cut_columns(lowering.depth, std::min<Index>(256, floats / 2 / downs.size));
  const Index tiles = downs.pieces() * acrosses.pieces();
  const Index own_tiles = tiles / threads_ * threads_;
  const Index shared_tiles = tiles - own_tiles;
  const Index parts = shared_tiles > 0 ? threads_ / shared_tiles : 1;
  const Index room_for_rows = (floats - downs.size * acrosses.size) / (downs.size + acrosses.size);
  const Index most_rows = std::min<Index>(planes > 1 ? 128 : 256, room_for_rows);
  const Cut blocks = cut_evenly(lowering.rows, most_rows, kRowStep, parts);

  const Room for_sums(0, planes, downs.size * acrosses.size);
  const Room for_results(for_sums.end(), planes, blocks.size * downs.size);
  const Room for_patches(for_results.end(), planes, blocks.size * acrosses.size);

  const auto sums_of = [&](Index tile, Index slot) {
    return for_sums.block(scratch(slot), downs[tile % downs.pieces()], acrosses[tile / downs.pieces()]);
  };
  const auto sum_blocks = [&](const Block& sums, Index first, Index end, Index thread) {
    if (first == end) for_sums.clear(sums, sums.rows);
    for (Index block = first; block < end; ++block) {
      const Span rows = blocks[block];
      const Product product{.rows = sums.rows.size,
                            .columns = sums.columns.size,
                            .depth = round_up(rows.size, kRowStep),
                            .narrow = lowering.narrow,
                            .transposed_a = true,
                            .accumulate = block > first};
      const Span padding{rows.end(), product.depth - rows.size};
      Block results = for_results.block(scratch(thread), rows, sums.rows, lowering.narrow);
      if (padding.size > 0 || !borrow(results, lowering.dense_results, lowering.columns)) {
        lowering.read_results(results);
        for_results.clear(results, padding);
      }
      Block patches = for_patches.block(scratch(thread), rows, sums.columns, lowering.narrow);
      if (padding.size > 0 || !borrow(patches, lowering.dense_patches, lowering.depth)) {
        lowering.read_patches(patches);
        for_patches.clear(patches, padding);
      }
      for (Index plane = 0; plane < planes; ++plane) {
        multipliers_[thread].multiply(product, results.plane(plane), patches.plane(plane), (float*)sums.plane(plane));
      }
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
    parallel_for(parts > 1 ? planes * for_sums.plane_stride : 0, [&](Index begin, Index end) {
      for (Index part = 1; part < parts; ++part) {
        const float* more = sums_of(own_tiles + i, i * parts + part).data.f32();
        for (Index at = begin; at < end; ++at) total.data.f32()[at] += more[at];
      }
    });
    lowering.write_weights(total);
  }
}

}  // namespace cairn
