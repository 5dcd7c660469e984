#include <cmath>

#include "examples/style/media.h"
#include "examples/style/ops/ops.h"
#include "examples/style/spectrogram.h"
#include "ops/nn/conv.h"
#include "ops/nn/pointwise.h"

namespace cairn::style {
namespace {

constexpr Index kKernelSize = 3;  // frames. With more inputs than filters, much of the signal would go unseen.

// x[frames, bins]: the bins are the channels. A negative value counts as silence, as it does in the written sound.
Features random_features(const Scope& scope, const Tensor& x, Index filters) {
  const Scope layer = (scope / "conv").frozen_if(true);
  const Tensor runs = unfold(layer / "unfold", relu(scope / "magnitudes", x), kKernelSize);
  const Init he{Init::Kind::normal, std::sqrt(2 / static_cast<float>(runs[1]))};
  const Tensor y = relu(layer, linear(layer, runs, layer.parameter({"weight", {filters, runs[1]}, he}), {}));
  return {y, {y}};
}

std::unique_ptr<Task> voice_task(const Settings& settings) {
  const Network network{
      [=](const Scope& scope, const Tensor& x) { return random_features(scope, x, settings.filters); },
      [](Weights& weights, const std::vector<Parameter>& parameters) { weights.initialize(parameters.at(0), 0); },
      fmt::format("voice.filters: {}\n", settings.filters)};
  return std::make_unique<Transfer>(settings, network, read_spectrogram(settings.content),
                                    read_spectrogram(settings.style));
}

}  // namespace

Medium voice() { return {"voice", "result.wav", {.lr = 0.05, .style_weight = 20}, voice_task, write_sound}; }

}  // namespace cairn::style
