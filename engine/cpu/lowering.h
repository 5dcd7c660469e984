#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "engine/cpu/product.h"
#include "engine/runtime/device.h"
#include "engine/runtime/epilogue_kernels.h"

namespace cairn {

inline void clear_floats(Floats to, Index count) { std::fill(to.data, (to + count).data, std::byte{}); }

struct Span {
  Index first = 0;
  Index size = 0;

  Index end() const { return first + size; }
};

// A block of each plane of a matrix, held densely.
struct Block {
  Span rows;
  Span columns;
  Floats data;
  Index plane_stride = 0;

  // `index` is that of the whole matrix.
  Floats row(Index index) const { return data + (index - rows.first) * columns.size; }
  Floats plane(Index index) const { return data + index * plane_stride; }
};

// A convolution's tensors, by their part in its pass.
struct Operands {
  explicit Operands(const Convolution& convolution);

  Floats source;  // x, or y in the data gradient
  Floats weights;
  Floats result;  // y, or x in the data gradient
  Floats bias;
  BoundEpilogue epilogue;
  Index source_channels;
  Index result_channels;
};

// Restates a pass of a convolution as one matrix product in each of some planes:
//
//   forward and data gradient   results[rows, columns] = patches[rows, depth] weights[depth, columns]
//   weight gradient             weights'[columns, depth] = results'[columns, rows] patches[rows, depth]
//
// These matrices are never stored whole. A lowering moves blocks of them from and to the tensors, with parallel_for.
class Lowering {
 public:
  virtual ~Lowering() = default;

  virtual void read_patches(const Block& to) const = 0;
  virtual void read_results(const Block& to) const = 0;
  virtual void read_weights(const Block& to) const = 0;
  virtual void write_results(const Block& from) const = 0;  // through the epilogue
  virtual void write_weights(const Block& from) const = 0;

  Index planes = 1;
  Index rows = 0;
  Index depth = 0;
  Index columns = 0;
  Index block_rows = 0;             // enough to repay a pass over the weights
  Index most_bytes = INT64_MAX;     // of a thread's blocks together
  bool is_bf16 = false;             // of the factors
  bool transposed_weights = false;  // read_weights gives [columns, depth]

  // Set where a tensor already is the matrix, in whichever type.
  Floats dense_patches;
  Floats dense_results;
  Floats dense_weights;
};

// Both take a convolution whose batch is all live.
std::vector<std::unique_ptr<Lowering>> lower_directly(const Convolution& convolution, Isa isa);
std::unique_ptr<Lowering> lower_by_winograd(const Convolution& convolution, Isa isa);

bool winograd_wins(const Convolution& convolution, Isa isa);

}  // namespace cairn
