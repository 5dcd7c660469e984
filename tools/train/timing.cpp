#include "tools/train/timing.h"

#include <cstring>

namespace cairn {

int add_labels(std::vector<NodeLabel>& labels, const Graph& graph) {
  const auto first = static_cast<int>(labels.size());
  for (const Node& node : graph.nodes) labels.push_back({node.name, std::string(node.op->name()), node.phase});
  return first;
}

RunTimes::RunTimes(const Program& program, int first_label) {
  Device& device = program.store().device();
  for (const Node& node : program.graph().nodes) {
    std::vector<Tensor> tensors = node.outputs;
    for (const NamedTensor& input : node.inputs) tensors.push_back(input.tensor);
    NodeCost& cost = costs_.emplace_back(NodeCost{.label = first_label++, .flops = node.flops});
    Tensor& counted = counted_.emplace_back();
    for (const Tensor& tensor : tensors) {
      cost.bytes += static_cast<double>(tensor.bytes());
      if (!counted && tensor.count != kNoValue) counted = tensor;
    }
    if (counted && !counts_.contains(counted.count)) {
      counts_[counted.count] = device.download_later(program.address(counted.count), sizeof(std::int32_t));
    }
  }
  marks_ = device.download_later(program.store().node_times(), (costs_.size() + 1) * sizeof(std::uint64_t));
}

RunTimes::Span RunTimes::collect(std::vector<NodeCost>& costs) {
  std::vector<std::uint64_t> marks(costs_.size() + 1);
  std::memcpy(marks.data(), marks_.get().data(), marks.size() * sizeof marks[0]);
  std::map<ValueId, std::int32_t> counts;
  for (auto& [value, bytes] : counts_) std::memcpy(&counts[value], bytes.get().data(), sizeof(std::int32_t));
  for (std::size_t node = 0; node < costs_.size(); ++node) {
    const Tensor& counted = counted_[node];
    const double live = counted ? static_cast<double>(counts[counted.count]) / counted[0] : 1;
    const NodeCost& full = costs_[node];
    costs.push_back({full.label, (marks[node + 1] - marks[node]) / 1e9, full.flops * live, full.bytes * live});
  }
  return {marks.front(), marks.back()};
}

}  // namespace cairn
