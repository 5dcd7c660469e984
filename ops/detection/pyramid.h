#pragma once

// What the ops that read from a pyramid share: see pyramid_kernels.h.

#include "engine/graph/autodiff.h"
#include "engine/runtime/binder.h"
#include "ops/detection/pyramid_kernels.h"
#include "ops/detection/types.h"

namespace cairn {

// The shapes alone.
Levels levels_of(const Pyramid& pyramid);
Levels levels_of(const Binder& b, const Pyramid& pyramid);

// A part of a node: it reads a square of bins from the pyramid for each row of `rows`.
class PyramidRead {
 public:
  PyramidRead(NodeBuilder& node, const Pyramid& pyramid, const Tensor& rows, Index bins);

  // [R, bins, bins, C]
  const Tensor& result() const { return result_; }

  template <class Reader>
  void bind(Binder& b, const Reader& reader) const {
    b.launch(b.rows(result_, 2 * result_[1]), FindTaps<Reader>{reader, taps(b)});
    b.launch(b.pixels(result_), ReadBins{levels_of(b, pyramid_), taps(b), b.floats(result_)});
  }

  // Adds `scale` times its share to the pyramid's gradient. The rows must be ordered by image. One later node sums the
  // shares of all the heads and stages, and writes each pixel once.
  void differentiate(Backward& back, float scale = 1) const;

 private:
  friend class PyramidSum;

  void declare_taps(NodeBuilder& node) const;
  BinTaps taps(const Binder& b) const;

  Pyramid pyramid_;
  Tensor result_;
  Tensor places_;
  Tensor spans_;
  Tensor weights_;
};

}  // namespace cairn
