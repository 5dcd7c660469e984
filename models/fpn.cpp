#include "models/fpn.h"

#include <algorithm>
#include <stdexcept>

#include "models/layers/layers.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"
#include "ops/nn/upsample.h"

namespace cairn {

Pyramid fpn(const Scope& scope, const std::vector<FeatureMap>& stages, Index channels) {
  if (!std::ranges::equal(stages, std::array{4, 8, 16, 32}, {}, &FeatureMap::stride)) {
    throw std::invalid_argument("the FPN needs the backbone's maps at the strides 4, 8, 16 and 32");
  }
  Pyramid pyramid(stages.size());
  Tensor above;
  for (auto level = stages.size(); level-- > 0;) {
    const std::string number = std::to_string(level + 2);
    Tensor x = conv_layer(scope / ("fpn_lateral" + number), stages[level].features, {channels, 1}, Fill::xavier);
    if (above) {
      const Scope top_down = scope / ("fpn_top_down" + number);
      x = add(top_down, upsample(top_down, above), x);
    }
    pyramid[level] = conv_layer(scope / ("fpn_output" + number), x, {channels, 3}, Fill::xavier);
    above = x;
  }
  pyramid.push_back(max_pool(scope / "top_block", pyramid.back(), 1, 2));
  return pyramid;
}

}  // namespace cairn
