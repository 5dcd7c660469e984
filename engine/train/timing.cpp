#include "engine/train/timing.h"

#include <algorithm>
#include <tuple>

#include "engine/runtime/binder.h"

namespace cairn {

int add_labels(std::vector<NodeLabel>& labels, const Graph& graph) {
  const auto first = static_cast<int>(labels.size());
  for (const Node& node : graph.nodes) labels.push_back({node.name, std::string(node.op->name()), node.phase});
  return first;
}

RunTimes::RunTimes(const Program& program, int first_label, Timing timing) : first_label_(first_label) {
  Device& device = program.store().device();
  for (const Node& node : program.graph().nodes) {
    Load& load = loads_.emplace_back(Load{program.is_timed(loads_.size(), timing), node.flops});
    const auto add = [&](const Tensor& tensor) {
      (tensor.count == kNoValue ? load.fixed_bytes : load.counted_bytes) += static_cast<double>(tensor.bytes());
      if (load.count == kNoValue) std::tie(load.count, load.capacity) = std::pair(tensor.count, tensor[0]);
    };
    std::ranges::for_each(node.outputs, add);
    std::ranges::for_each(node.inputs, add, &NamedTensor::tensor);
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
    if (node + 1 < std::ssize(loads_) && !loads_[node + 1].timed) marks[node + 1] = marks[node];
    const double live = load.count == kNoValue ? 1 : static_cast<double>(counts[load.count]) / load.capacity;
    costs.push_back({first_label_ + node, (marks[node + 1] - marks[node]) / 1e9, load.flops * live,
                     load.fixed_bytes + load.counted_bytes * live});
  }
  return {marks.front(), marks.back()};
}

// All its tensors are stored, so it leaves the arena alone.
Program reference_work(Store& store) {
  static const Op kReference{"reference"};  // no model has it, so linking this file must not register it
  Graph graph;
  const Tensor x = graph.stored("reference.x", DType::f32, {512, 256});
  const Tensor w = graph.stored("reference.w", DType::f32, {256, 256});
  NodeBuilder node(Scope(graph, "reference"), kReference);
  node.input("x", x);
  node.input("w", w);
  const Tensor y = node.output(DType::f32, x.shape);
  graph.values[y.value].stored_as = "reference.y";
  node.on_bind([=](Binder& b) {
    b.call({.batch = x[0],
            .height = 1,
            .width = 1,
            .in_channels = w[1],
            .out_channels = w[0],
            .x = b.data(x),
            .w = b.data(w),
            .y = b.data(y)});
  });
  for (const Value& value : graph.values) store.allocate(value.stored_as, value.bytes);
  return {graph, store};
}

}  // namespace cairn
