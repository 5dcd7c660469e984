#include "ops/detection/sampling.h"

#include "ops/detection/ranking.h"
#include "ops/detection/sampling_kernels.h"

namespace cairn {
namespace {

const Op kSampleRows{"sample_rows"};
const Op kSelectRows{"select_rows"};
const Op kGatherRows{"gather_rows"};

}  // namespace

Tensor sample_rows(const Scope& scope, const Tensor& labels, const Tensor& draws, const SampleOptions& options) {
  NodeBuilder node(scope, kSampleRows);
  node.input("labels", labels, DType::i32, {kAny, kAny});
  node.input("draws", draws, DType::i32, {3});
  const Index images = labels[0];
  const Index length = labels[1];
  const Index samples = std::min(options.samples, length);
  const Tensor count = node.output(DType::i32, {1});
  Tensor rows = node.output(DType::i32, {images * samples}, count.value);
  const Tensor starts = node.scratch(DType::i32, {2 * images + 1});
  const Ranking ranking(node, 2 * labels.size());
  node.on_bind([=, purpose = random_purpose(scope.name())](Binder& b) {
    const KeySort sort = ranking.sort(b, 2 * images, length, samples);
    b.launch(Binder::items(images * ceil_div(length, 4)),
             DrawKeys{b.ints(labels), b.data<std::uint32_t>(draws), purpose, length, sort.keys});
    b.call(sort);
    b.launch(Binder::items(1), PlaceSamples{sort.sorted, images, length, std::min(options.most_positives(), samples),
                                            samples, b.ints(starts), b.ints(count)});
    b.launch(Binder::items(2 * images * samples),
             EmitSamples{sort.sorted, b.ints(starts), length, samples, b.ints(rows)});
  });
  return rows;
}

Tensor select_rows(const Scope& scope, const Tensor& flags, Index capacity) {
  NodeBuilder node(scope, kSelectRows);
  node.input("flags", flags, DType::i32);
  const Tensor count = node.output(DType::i32, {1});
  Tensor rows = node.output(DType::i32, {capacity}, count.value);
  const Tensor counts = node.scratch(DType::i32, {ceil_div(flags.size(), FlagBlocks::kBlock)});
  node.on_bind([=](Binder& b) {
    const FlagBlocks blocks{b.indices(flags, 2), b.live_rows(flags), flags.row_size()};
    b.launch(b.rows(counts), CountFlags{blocks, b.ints(counts)});
    b.launch(b.rows(counts), EmitFlags{blocks, b.ints(counts), counts[0] - 1, capacity, b.ints(rows), b.ints(count)});
  });
  return rows;
}

Tensor gather_rows(const Scope& scope, const Tensor& table, const Tensor& rows) {
  NodeBuilder node(scope, kGatherRows);
  node.input("table", table, table.dtype == DType::i32 ? DType::i32 : DType::f32);
  node.input("rows", rows, DType::i32, {kAny});
  Tensor y = node.output_per_row(rows, table.dtype, {table.shape.begin() + 1, table.shape.end()});
  node.on_bind([=](Binder& b) {
    b.launch(b.rows(y, y.row_size()), GatherRows{b.ints(table), b.indices(rows, table[0]), y.row_size(), b.ints(y)});
  });
  return y;
}

}  // namespace cairn
