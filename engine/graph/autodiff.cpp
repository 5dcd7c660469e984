#include "engine/graph/autodiff.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include <fmt/core.h>

namespace cairn {
namespace {

// A weight that also reaches a loss by another way would train on a part of its gradient, and nothing would show it.
void require_unbroken_paths(const Graph& graph, const std::vector<Tensor>& losses, const Backward& backward) {
  std::vector<bool> moves_loss(graph.values.size());
  for (const Tensor& loss : losses) moves_loss.at(loss.value) = true;
  const auto matters = [&](const Tensor& output) {
    return moves_loss[output.value] && (output.dtype == DType::f32 || output.dtype == DType::bf16);
  };
  for (const Node& node : graph.nodes | std::views::reverse) {
    if (node.stops_gradient || std::ranges::none_of(node.outputs, matters)) continue;
    for (const auto& [name, input] : node.inputs) {
      moves_loss[input.value] = true;
      if (node.gradient || !backward.wants(input)) continue;
      throw std::logic_error(fmt::format(
          "{} ({}), built at {}:{}, has no gradient, but a trained weight reaches a loss through its input {}. Give "
          "the op on_gradient(), or stop_gradient() if its outputs are constants",
          node.name, node.op->name(), node.source.file, node.source.line, name));
    }
  }
}

}  // namespace

Backward::Backward(Graph& graph, const std::vector<Seed>& seeds, const std::vector<Tensor>& sources, AddOp add)
    : scope_(graph),
      add_(add),
      wanted_(graph.values.size()),
      gradients_(graph.values.size()),
      postponed_(graph.values.size()) {
  for (const Tensor& source : sources) wanted_.at(source.value) = true;
  for (const Node& node : graph.nodes) {
    const bool depends = std::ranges::any_of(node.inputs, [&](const NamedTensor& in) { return wants(in.tensor); });
    if (!node.gradient || !depends) continue;
    for (const Tensor& output : node.outputs) wanted_[output.value] = true;
  }

  std::vector<bool> seeded(wanted_.size());
  for (const Seed& seed : seeds) {
    seeded.at(seed.tensor.value) = true;
    gradients_[seed.tensor.value] = seed.gradient;
  }
  const auto reached = [&](const Tensor& output) { return wants(output) && (seeded[output.value] || of(output)); };

  graph.phase = Phase::backward;
  for (auto index = graph.nodes.size(); index-- > 0;) {
    const Node& node = graph.nodes[index];
    for (const Tensor& output : node.outputs) postpone(output, nullptr);
    if (!node.gradient || std::ranges::none_of(node.outputs, reached)) continue;
    scope_ = Scope(graph, {node.name + ".grad", node.source});
    attributes_ = node.attributes;
    node.gradient(*this);
  }
  for (const Tensor& source : sources) postpone(source, nullptr);
}

void Backward::postpone(const Tensor& input, std::shared_ptr<Postponed> shares) {
  std::swap(postponed_.at(input.value), shares);
  if (shares && shares != postponed_[input.value]) shares->finish(*this);
}

Tensor Backward::of(const Tensor& tensor) const {
  const Tensor& gradient = gradients_.at(tensor.value);
  return gradient ? gradient.reshaped(tensor.shape) : gradient;
}

void Backward::add(const Tensor& input, const Tensor& gradient) {
  if (!wants(input)) return;
  const Tensor earlier = of(input);
  const Tensor share = gradient.reshaped(input.shape);
  replace(input, earlier ? add_(scope_, share, earlier) : share);
}

void differentiate_parameters(Graph& graph, const std::vector<Tensor>& losses, AddOp add) {
  std::vector<Seed> seeds(losses.size());
  std::ranges::transform(losses, seeds.begin(), [](const Tensor& loss) { return Seed{loss}; });
  std::vector<Tensor> trained;
  for (const Parameter& parameter : graph.parameters) {
    if (parameter.update != Update::frozen) trained.push_back(graph.parameter_tensors.at(parameter.name));
  }

  const Backward backward(graph, seeds, trained, add);
  require_unbroken_paths(graph, losses, backward);
  for (const Tensor& parameter : trained) {
    const std::string& name = graph.values[parameter.value].stored_as;
    const Tensor gradient = backward.of(parameter);
    if (!gradient || !graph.values[gradient.value].stored_as.empty()) {
      throw std::logic_error(name + " has no gradient of its own");
    }
    graph.values[gradient.value].stored_as = gradient_name(name);
    graph.keep(gradient);
  }
}

}  // namespace cairn
