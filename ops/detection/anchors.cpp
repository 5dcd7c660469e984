#include "ops/detection/anchors.h"

#include <cmath>
#include <ranges>

#include "ops/detection/anchors_kernels.h"
#include "ops/detection/pyramid.h"

namespace cairn {

const Op kMakeAnchors{"make_anchors"};

Tensor make_anchors(const Scope& scope, const Pyramid& pyramid, const std::vector<double>& sizes,
                    const std::vector<double>& aspect_ratios) {
  const auto along = [&](int axis) {  // the node does not read the levels
    return std::ranges::to<std::vector<double>>(pyramid | std::views::transform([=](auto& x) { return x[axis]; }));
  };
  NodeBuilder node(scope, kMakeAnchors,
                   {{"sizes", sizes}, {"aspect_ratios", aspect_ratios}, {"heights", along(1)}, {"widths", along(2)}});
  node.require(sizes.size() == pyramid.size(), "one anchor size for each level");
  node.require(aspect_ratios.size() <= MakeAnchors::kMostRatios, "fewer aspect ratios");
  MakeAnchors make{levels_of(pyramid), std::ssize(aspect_ratios)};
  for (std::size_t level = 0; level < sizes.size(); ++level) {
    for (Index ratio = 0; ratio < make.ratios; ++ratio) {
      const double width = std::sqrt(sizes[level] * sizes[level] / aspect_ratios[ratio]);
      make.halves.at(level).at(ratio) = {static_cast<float>(width / 2),
                                         static_cast<float>(aspect_ratios[ratio] * width / 2)};
    }
  }
  const Index pixels = make.levels.pixels(make.levels.count);
  Tensor anchors = node.output(DType::f32, {1, pixels * make.ratios, 4});
  node.on_bind([=](Binder& b) mutable {
    make.anchors = b.data(anchors);
    b.launch(Binder::items(pixels), make);
  });
  return anchors;
}

}  // namespace cairn
