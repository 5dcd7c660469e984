#include <algorithm>
#include <array>
#include <cmath>

#include "data/image/resize.h"
#include "engine/runtime/weights_file.h"
#include "examples/style/media.h"
#include "examples/style/ops/ops.h"
#include "models/weights/hub.h"
#include "ops/nn/conv.h"
#include "ops/nn/pointwise.h"

namespace cairn::style {
namespace {

// Of ImageNet's red, green and blue.
constexpr std::array kMean{123.675F, 116.28F, 103.53F};
constexpr std::array kDeviation{58.395F, 57.12F, 57.375F};

// VGG-16 under torchvision's names, with average pooling. The style is read from each block's first layer, and the
// content from the second layer of the block before the last.
Features vgg(const Scope& scope, Tensor x, int blocks) {
  Features features;
  int index = 0;  // torchvision counts ReLUs and pools too
  for (int block = 0; block < blocks; ++block) {
    if (block > 0) x = average_pool(scope / fmt::format("features.{}", index++), x);
    const Index channels = std::min(64 << block, 512);
    const int convs = block == blocks - 1 ? 1 : block < 2 ? 2 : 3;
    for (int number = 0; number < convs; ++number, index += 2) {
      const Scope layer = (scope / fmt::format("features.{}", index)).frozen_if(true);
      const Tensor weight =
          layer.parameter({.name = "weight", .shape = {channels, 3, 3, x[3]}, .file_axes = {0, 3, 1, 2}});
      x = relu(layer, conv(layer, x, weight, layer.parameter({"bias", {channels}})));
      if (number == 0) features.style.push_back(x);
      if (number == 1) features.content = x;
    }
  }
  return features;
}

void load_vgg(Weights& weights, const std::vector<Parameter>& parameters, const std::string& source) {
  std::vector<Assignment> assignments(parameters.size());
  std::ranges::transform(parameters, assignments.begin(),
                         [](const Parameter& one) { return Assignment{&one, one.name}; });
  load_tensors(weights, TensorFile(fetch_weights(source)), assignments, [](const std::string&) { return true; });
}

// [1, height, width, 3], as VGG takes it.
Signal read_picture(const fs::path& path, const Settings& settings) {
  const Image image = read_image(path, ChannelOrder::rgb);
  const Size size = resized_size(image.size, settings.side, settings.side);
  if (const int least = 1 << (settings.blocks - 1); std::min(size.width, size.height) < least) {
    reject("{}: at picture.side {} it is {}x{}, and {} blocks need {} pixels each way", path.string(), settings.side,
           size.width, size.height, settings.blocks, least);
  }
  Signal picture{{1, size.height, size.width, 3}};
  std::vector<std::uint8_t> pixels(element_count(picture.shape));
  resize_image(image, size, false, pixels.data(), size.width);
  for (std::size_t at = 0; at < pixels.size(); ++at)
    picture.values.push_back((pixels[at] - kMean[at % 3]) / kDeviation[at % 3]);
  return picture;
}

void write_picture(const fs::path& path, const Signal& picture) {
  const auto pixels = std::make_shared<std::vector<std::uint8_t>>(picture.values.size());
  for (std::size_t at = 0; at < pixels->size(); ++at) {
    const std::size_t colour = at % 3;
    const float value = std::clamp(picture.values[at] * kDeviation[colour] + kMean[colour], 0.F, 255.F);
    (*pixels)[at + 2 - 2 * colour] = static_cast<std::uint8_t>(std::lround(value));  // as BGR
  }
  write_image(path,
              {{static_cast<int>(picture.shape[2]), static_cast<int>(picture.shape[1])}, {pixels, pixels->data()}});
}

std::unique_ptr<Task> picture_task(const Settings& settings) {
  const Network network{[=](const Scope& scope, const Tensor& x) { return vgg(scope, x, settings.blocks); },
                        [=](Weights& weights, const std::vector<Parameter>& parameters) {
                          load_vgg(weights, parameters, settings.weights);
                        },
                        fmt::format("picture.weights: {:?}\npicture.blocks: {}\npicture.side: {}\n", settings.weights,
                                    settings.blocks, settings.side)};
  return std::make_unique<Transfer>(settings, network, read_picture(settings.content, settings),
                                    read_picture(settings.style, settings));
}

}  // namespace

Medium picture() {
  return {
      "picture", "result.png", {.lr = 0.1, .style_weight = 2, .variation_weight = 0.3F}, picture_task, write_picture};
}

}  // namespace cairn::style
