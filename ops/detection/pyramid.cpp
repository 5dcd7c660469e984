#include "ops/detection/pyramid.h"

#include <algorithm>
#include <ranges>

#include "ops/detection/pyramid_gradient_kernels.h"

namespace cairn {
namespace {

const Op kFindReaders{"find_readers"};
const Op kPyramidGrad{"pyramid_grad"};

Index longest_side(const Pyramid& pyramid) {
  return std::ranges::max(pyramid | std::views::transform([](const Tensor& x) { return std::max(x[1], x[2]); }));
}

// The tensors of a Readers.
class ReaderTables {
 public:
  ReaderTables(NodeBuilder& node, const Pyramid& pyramid, Index rows)
      : sizes_{.longest = static_cast<int>(longest_side(pyramid)),
               .words = static_cast<int>(ceil_div(rows, Readers::kWordBits))} {
    for (const auto& [level, x] : std::views::enumerate(pyramid)) {
      sizes_.first_lines.at(level + 1) = sizes_.lines += static_cast<int>(std::max(x[1], x[2]));
    }
    bins_ = node.table<Extent>({rows, 2, sizes_.longest});
    reaches_ = node.table<Extent>({2, sizes_.words, Readers::kWordBits});
    sets_ = node.table<std::uint64_t>({2, sizes_.lines, sizes_.words});
    starts_ = node.table<std::int32_t>({pyramid[0][0] + 1});
  }

  void declare(NodeBuilder& node) const {
    for (const Tensor& table : {bins_, reaches_, sets_, starts_}) node.input("readers", table, DType::u8);
  }

  Readers bind(const Binder& b) const {
    Readers readers = sizes_;
    readers.bins = b.data<Extent>(bins_);
    readers.reaches = b.data<Extent>(reaches_);
    readers.sets = b.data<std::uint64_t>(sets_);
    readers.starts = b.ints(starts_);
    return readers;
  }

 private:
  Readers sizes_;
  Tensor bins_;
  Tensor reaches_;
  Tensor sets_;
  Tensor starts_;
};

}  // namespace

// The shares of a pyramid's gradient that no node has summed yet.
class PyramidSum final : public Backward::Postponed {
 public:
  struct Share {
    PyramidRead read;
    ReaderTables readers;
    Tensor dy;
    float scale;
  };

  static void add(Backward& back, const Share& share) {
    const Pyramid& pyramid = share.read.pyramid_;
    auto sum = std::dynamic_pointer_cast<PyramidSum>(back.postponed(pyramid[0]));
    if (!sum || !sum->has_room_for(pyramid)) sum = std::make_shared<PyramidSum>();
    sum->shares_.push_back(share);
    sum->source_ = back.scope().source();
    if (pyramid.size() > sum->pyramid_.size()) sum->pyramid_ = pyramid;
    for (const Tensor& level : pyramid) back.postpone(level, sum);
  }

  void finish(Backward& back) override {
    if (shares_.empty()) return;
    const std::vector<Share> shares = std::exchange(shares_, {});
    const auto scales = shares | std::views::transform(&Share::scale) | std::ranges::to<std::vector<double>>();
    NodeBuilder node(Scope(back.scope().graph(), {"pyramid.grad", source_}), kPyramidGrad,
                     {{"gradient_scales", scales}});
    for (const Share& share : shares) {
      node.floats("dy", share.dy, share.dy.shape);
      share.read.declare_taps(node);
      share.readers.declare(node);
    }
    Pyramid earlier;
    Pyramid gradient;
    for (const Tensor& level : pyramid_) {
      const Tensor so_far = earlier.emplace_back(back.of(level));
      node.floats("earlier", so_far, level.shape);
      back.replace(level,
                   gradient.emplace_back(so_far ? node.output_over(so_far) : node.output(level.dtype, level.shape)));
    }
    node.on_bind([=](Binder& b) {
      SumBinGradients sum{.gradient = levels_of(b, gradient)};
      sum.pixels = sum.gradient.pixels(sum.gradient.count);
      for (const auto& [level, so_far] : std::views::enumerate(earlier)) sum.earlier.at(level) = b.floats(so_far);
      for (const auto& [read, readers, dy, scale] : shares) {
        sum.shares.at(sum.count++) = {read.taps(b), readers.bind(b), static_cast<int>(read.pyramid_.size()),
                                      b.floats(dy), scale};
      }
      b.launch(Binder::items(gradient[0][0] * sum.pixels, gradient[0][3]), sum);
    });
  }

 private:
  // One pyramid may have more levels than the other.
  bool has_room_for(const Pyramid& pyramid) const {
    const auto [ours, theirs] = std::ranges::mismatch(pyramid_, pyramid, {}, &Tensor::value, &Tensor::value);
    return std::ssize(shares_) < SumBinGradients::kMostShares && (ours == pyramid_.end() || theirs == pyramid.end());
  }

  Pyramid pyramid_;
  std::vector<Share> shares_;
  SourceLine source_;
};

Levels levels_of(const Pyramid& pyramid) {
  Levels levels{.count = static_cast<int>(pyramid.size())};
  for (const auto& [level, x] : std::views::enumerate(pyramid)) levels.levels.at(level).grid = {x[1], x[2], x[3]};
  return levels;
}

Levels levels_of(const Binder& b, const Pyramid& pyramid) {
  Levels levels = levels_of(pyramid);
  for (const auto& [level, x] : std::views::enumerate(pyramid)) levels.levels.at(level).data = b.floats(x);
  return levels;
}

PyramidRead::PyramidRead(NodeBuilder& node, const Pyramid& pyramid, const Tensor& rows, Index bins)
    : pyramid_(pyramid),
      result_(node.output_per_row(rows, pyramid[0].dtype, {bins, bins, pyramid[0][3]})),
      places_(node.table<Place>({rows[0]})),
      spans_(node.table<Extent>({rows[0], 2, bins})),
      weights_(node.table<float>({rows[0], 2, longest_side(pyramid) + BinTaps::kShared * bins})) {}

void PyramidRead::declare_taps(NodeBuilder& node) const {
  for (const Tensor& table : {places_, spans_, weights_}) node.input("taps", table, DType::u8);
}

BinTaps PyramidRead::taps(const Binder& b) const {
  return {b.data<Place>(places_), b.data<Extent>(spans_), b.data(weights_), static_cast<int>(spans_[2]),
          static_cast<int>(weights_[2])};
}

void PyramidRead::differentiate(Backward& back, float scale) const {
  const Tensor dy = back.of(result_);
  NodeBuilder node(back.scope(), kFindReaders, back.attributes());
  declare_taps(node);
  node.input("count", {result_.count, DType::i32, {1}}, DType::i32);
  const ReaderTables readers(node, pyramid_, result_[0]);
  node.on_bind([read = *this, readers](Binder& b) {
    const Work axes = b.rows(read.result_, 2);
    const FindReaders find{read.taps(b).places, axes.rows, readers.bind(b)};
    b.launch(axes, InvertTaps{read.taps(b), find.readers});
    b.launch(Binder::items(find.set_words() + read.pyramid_[0][0] + 1), find);
  });
  PyramidSum::add(back, {*this, readers, dy, scale});
}

}  // namespace cairn
