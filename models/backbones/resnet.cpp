#include "models/backbones/resnet.h"

#include <array>
#include <map>

#include "models/layers.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/pool.h"
#include "ops/nn/upsample.h"

namespace cairn {
namespace {

Tensor basic_branch(const Scope& scope, Tensor x, Index width, Index stride, const BackboneOptions& options) {
  x = relu(scope, normed_conv_layer(scope / "conv1", x, {width, 3, stride}, options.norm));
  return normed_conv_layer(scope / "conv2", x, {width, 3}, options.norm);
}

Tensor bottleneck_branch(const Scope& scope, Tensor x, Index width, Index stride, const BackboneOptions& options) {
  const Index first_stride = options.stride_in_1x1 ? stride : 1;
  x = relu(scope, normed_conv_layer(scope / "conv1", x, {width, 1, first_stride}, options.norm));
  x = relu(scope, normed_conv_layer(scope / "conv2", x, {width, 3, stride / first_stride}, options.norm));
  return normed_conv_layer(scope / "conv3", x, {4 * width, 1}, options.norm);
}

Tensor residual_block(const Scope& scope, Tensor x, Index width, Index stride, const BackboneOptions& options) {
  const Tensor branch = (options.depth < 50 ? basic_branch : bottleneck_branch)(scope, x, width, stride, options);
  if (branch[-1] != x[-1]) x = normed_conv_layer(scope / "shortcut", x, {branch[-1], 1, stride}, options.norm);
  return relu(scope, add(scope, branch, x));
}

}  // namespace

Pyramid resnet(const Scope& scope, const Tensor& image, const BackboneOptions& options) {
  const std::map<int, std::array<int, 4>> blocks_by_depth{
      {18, {2, 2, 2, 2}}, {34, {3, 4, 6, 3}}, {50, {3, 4, 6, 3}}, {101, {3, 4, 23, 3}}, {152, {3, 8, 36, 3}}};

  const Scope stem = (scope / "stem").frozen_if(options.freeze >= 1);
  Tensor x = relu(stem, normed_conv_layer(stem / "conv1", image, {64, 7, 2}, options.norm));
  x = max_pool(stem / "pool", x, 3, 2);

  Pyramid stages;
  for (int index = 0; index < 4; ++index) {
    const Scope stage = (scope / ("res" + std::to_string(index + 2))).frozen_if(options.freeze >= index + 2);
    for (int block = 0; block < blocks_by_depth.at(options.depth)[index]; ++block) {
      x = residual_block(stage / std::to_string(block), x, 64 << index, block == 0 && index > 0 ? 2 : 1, options);
    }
    stages.push_back(x);
  }
  return stages;
}

Pyramid fpn(const Scope& scope, const Pyramid& stages, const FpnOptions& options) {
  Pyramid pyramid(stages.size());
  Tensor above;
  for (auto level = stages.size(); level-- > 0;) {
    const std::string number = std::to_string(level + 2);
    Tensor x = conv_layer(scope / ("fpn_lateral" + number), stages[level], {options.channels, 1}, Fill::xavier);
    if (above) {
      const Scope top_down = scope / ("fpn_top_down" + number);
      x = add(top_down, upsample(top_down, above), x);
    }
    pyramid[level] = conv_layer(scope / ("fpn_output" + number), x, {options.channels, 3}, Fill::xavier);
    above = x;
  }
  pyramid.push_back(max_pool(scope / "top_block", pyramid.back(), 1, 2));
  return pyramid;
}

}  // namespace cairn
