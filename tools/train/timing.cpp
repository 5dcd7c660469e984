#include "tools/train/timing.h"

#include <cstring>
#include <tuple>

namespace cairn {

int add_labels(std::vector<NodeLabel>& labels, const Graph& graph) {
  const auto first = static_cast<int>(labels.size());
  for (const Node& node : graph.nodes) labels.push_back({node.name, std::string(node.op->name()), node.phase});
  return first;
}

RunTimes::RunTimes(const Program& program, int first_label) : first_label_(first_label) {
  Device& device = program.store().device();
  for (const Node& node : program.graph().nodes) {
    std::vector<Tensor> tensors = node.outputs;
    for (const NamedTensor& input : node.inputs) tensors.push_back(input.tensor);
    Load& load = loads_.emplace_back(Load{node.flops});
    for (const Tensor& tensor : tensors) {
      (tensor.count == kNoValue ? load.fixed_bytes : load.counted_bytes) += static_cast<double>(tensor.bytes());
      if (load.count == kNoValue) std::tie(load.count, load.capacity) = std::pair(tensor.count, tensor[0]);
    }
    if (load.count != kNoValue) counts_.try_emplace(load.count, program.store(), program.address(load.count));
  }
  marks_ = device.download_later(program.store().node_times(), (loads_.size() + 1) * sizeof(std::uint64_t));
}

RunTimes::Span RunTimes::collect(std::vector<NodeCost>& costs) {
  std::vector<std::uint64_t> marks(loads_.size() + 1);
  std::memcpy(marks.data(), marks_.get().data(), marks.size() * sizeof marks[0]);
  std::map<ValueId, std::int32_t> counts;
  for (auto& [value, count] : counts_) counts[value] = count.get();
  for (int node = 0; node < std::ssize(loads_); ++node) {
    const Load& load = loads_[node];
    const double live = load.count == kNoValue ? 1 : static_cast<double>(counts[load.count]) / load.capacity;
    costs.push_back({first_label_ + node, (marks[node + 1] - marks[node]) / 1e9, load.flops * live,
                     load.fixed_bytes + load.counted_bytes * live});
  }
  return {marks.front(), marks.back()};
}

}  // namespace cairn
