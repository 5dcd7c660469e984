#pragma once

#include <functional>
#include <vector>

#include "engine/cpu/lowering.h"

namespace cairn {

// Runs convolutions as matrix products on blocks that each thread keeps in its own scratch memory. Block sizes hardly
// depend on the size of the image or the count of rows, so nothing is prepared or kept for a shape.
class Convolver {
 public:
  static std::size_t workspace_bytes(int threads);

  Convolver(Isa isa, int threads, Buffer workspace);

  void run(Convolution convolution);

 private:
  void compute_results(const Lowering& lowering);
  void compute_weights(const Lowering& lowering);
  // Calls `body(item, thread)` in parallel. Within it, parallel_for and oneDNN keep to that thread.
  void deal(Index items, const std::function<void(Index, Index)>& body) const;
  std::byte* scratch(Index thread) const { return workspace_.get() + thread * scratch_bytes_; }

  Isa isa_;
  Index threads_;
  Index scratch_bytes_;
  Buffer workspace_;
  std::vector<Multiplier> multipliers_;
};

}  // namespace cairn
