#include "ops/detection/sampling.h"

#include "ops/detection/ranking.h"
#include "ops/detection/sampling_kernels.h"

namespace cairn {

const Op kSampleRows{"sample_rows"};

Tensor sample_rows(const Scope& scope, const Tensor& labels, const Tensor& random_key, const SampleOptions& options) {
  NodeBuilder node(scope, kSampleRows,
                   {{"samples", options.samples}, {"positive_fraction", options.positive_fraction}});
  node.input("labels", labels, DType::i32, {kAny, kAny});
  node.input("random_key", random_key, DType::i32, {3});
  const Index images = labels[0];
  const Index length = labels[1];
  const Index samples = std::min(options.samples, length);
  const Tensor count = node.output(DType::i32, {1});
  Tensor rows = node.output(DType::i32, {images * samples}, count.value);
  const Ranking ranking(node, 2 * images, {length}, samples);
  node.on_bind([=, purpose = random_purpose(scope.name())](Binder& b) {
    b.launch(Binder::items(images * ceil_div(length, 4)),
             DrawKeys{b.ints(labels), b.data<std::uint32_t>(random_key), purpose, length, ranking.keys(b)});
    const SortKey* sorted = ranking.bind(b);
    b.launch(Binder::items(images), EmitSamples{sorted, images, length, std::min(options.most_positives(), samples),
                                                samples, b.ints(rows), b.ints(count)});
  });
  return rows;
}

}  // namespace cairn
