#include "ops/detection/sampling.h"

#include "ops/detection/ranking.h"
#include "ops/detection/sampling_kernels.h"

namespace cairn {
namespace {

const Op kSampleRows{"sample_rows"};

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

}  // namespace cairn
