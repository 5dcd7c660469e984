#include "tools/train/timing.h"

#include <cstring>

namespace cairn {

int add_labels(std::vector<NodeLabel>& labels, const Graph& graph) {
  const auto first = static_cast<int>(labels.size());
  for (const Node& node : graph.nodes) labels.push_back({node.name, std::string(node.op->name()), node.phase});
  return first;
}

RunTimes::RunTimes(const Program& program, int first_label, ValueId foreground) {
  for (const Node& node : program.graph().nodes) {
    std::vector<Tensor> tensors = node.outputs;
    for (const NamedTensor& input : node.inputs) tensors.push_back(input.tensor);
    NodeCost cost{.label = first_label++, .flops = node.flops};
    Index capacity = 0;
    for (const Tensor& tensor : tensors) {
      cost.bytes += static_cast<double>(tensor.bytes());
      if (foreground != kNoValue && tensor.count == foreground) capacity = tensor[0];
    }
    costs_.push_back(cost);
    capacities_.push_back(capacity);
  }
  const Store& store = program.store();
  marks_ = store.device().download_later(store.node_times(), (costs_.size() + 1) * sizeof(std::uint64_t));
}

RunTimes::Span RunTimes::collect(std::vector<NodeCost>& costs, Index foreground) {
  std::vector<std::uint64_t> marks(costs_.size() + 1);
  std::memcpy(marks.data(), marks_.get().data(), marks.size() * sizeof marks[0]);
  for (std::size_t node = 0; node < costs_.size(); ++node) {
    const double live = capacities_[node] == 0 ? 1 : static_cast<double>(foreground) / capacities_[node];
    const NodeCost& full = costs_[node];
    costs.push_back({full.label, (marks[node + 1] - marks[node]) / 1e9, full.flops * live, full.bytes * live});
  }
  return {marks.front(), marks.back()};
}

}  // namespace cairn
