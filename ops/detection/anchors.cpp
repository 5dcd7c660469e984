#include "ops/detection/anchors.h"

#include <cmath>

#include "engine/binder.h"
#include "ops/detection/anchors_kernels.h"

namespace cairn {
namespace {

const Op kMakeAnchors{"make_anchors"};

}  // namespace

Tensor make_anchors(const Scope& scope, const Pyramid& pyramid, const std::vector<double>& sizes,
                    const std::vector<double>& aspect_ratios) {
  NodeBuilder node(scope, kMakeAnchors);
  node.require(sizes.size() == pyramid.size(), "one anchor size for each level");
  const auto ratios = std::ssize(aspect_ratios);
  Index total = 0;
  for (const Tensor& level : pyramid) total += level[1] * level[2] * ratios;
  Tensor anchors = node.output(DType::f32, {1, total, 4});
  node.on_bind([=](Binder& b) {
    float* first = b.data(anchors);
    for (std::size_t level = 0; level < pyramid.size(); ++level) {
      const Index pixels = pyramid[level][1] * pyramid[level][2];
      for (Index ratio = 0; ratio < ratios; ++ratio) {
        const double width = std::sqrt(sizes[level] * sizes[level] / aspect_ratios[ratio]);
        b.launch(Binder::items(pixels),
                 MakeAnchors{pyramid[level][2], Index{4} << level, ratios, static_cast<float>(width / 2),
                             static_cast<float>(aspect_ratios[ratio] * width / 2), first + 4 * ratio});
      }
      first += 4 * pixels * ratios;
    }
  });
  return anchors;
}

}  // namespace cairn
