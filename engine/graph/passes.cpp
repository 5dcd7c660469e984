#include "engine/graph/passes.h"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/core.h>

namespace cairn {
namespace {

// An epilogue is an addend, then one activation.
bool can_absorb(const Node& producer, const Epilogue& next) {
  const Epilogue& own = producer.epilogue;
  const bool applies_one = producer.fusion == Fusion::producer || producer.fusion == Fusion::pointwise;
  return applies_one && !own.relu && !own.gate && !(own.addend && next.addend);
}

// Nodes without an op are the ones that a pass has taken out.
void erase_removed(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

// Conversions that have become one node.
struct Merger {
  // A gradient that waits for the others also holds up its sum over the ranks.
  static constexpr Index kMostValues = 4 << 20;

  Node* node = nullptr;
  std::string name;
  int members = 0;
  Index values = 0;

  // Takes the other node's work.
  void absorb(Node& other) {
    node->name = fmt::format("{}+{}", name, members++);
    node->inputs.append_range(other.inputs);
    node->outputs.append_range(other.outputs);
    node->bind = [first = std::move(node->bind), then = std::move(other.bind)](Binder& b) {
      first(b);
      then(b);
    };
    other = {};
  }
};

}  // namespace

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> read(graph.values.size());
  const auto needed = [&](const Tensor& output) { return read[output.value] || graph.values[output.value].kept; };
  for (auto index = graph.nodes.size(); index-- > 0;) {
    Node& node = graph.nodes[index];
    if (std::ranges::none_of(node.outputs, needed)) {
      node = {};
      continue;
    }
    for (const ValueId value : node.reads()) read[value] = true;
  }
  erase_removed(graph);
}

void fuse_epilogues(Graph& graph) {
  std::vector<int> readers(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId value : node.reads()) ++readers[value];
  }
  std::vector<Node*> producers(graph.values.size());
  // A fused node moves to its consumer's place, so nothing may have read its outputs before that.
  std::vector<bool> read(graph.values.size());
  const auto is_read = [&](const Tensor& output) -> bool { return read[output.value]; };
  for (Node& node : graph.nodes) {
    const ValueId input = node.fusion == Fusion::pointwise ? node.inputs[0].tensor.value : kNoValue;
    Node* producer = input == kNoValue ? nullptr : producers[input];
    if (producer != nullptr && readers[input] == 1 && !graph.values[input].kept && producer->phase == node.phase &&
        can_absorb(*producer, node.epilogue) && std::ranges::none_of(producer->outputs, is_read)) {
      Tensor& result = producer->outputs[0];
      result.value = graph.values[input].fused_into = node.outputs[0].value;
      graph.values[result.value].may_replace = graph.values[input].may_replace;
      producer->inputs.insert(producer->inputs.end(), node.inputs.begin() + 1, node.inputs.end());
      if (!node.epilogue.addend) node.epilogue.addend = producer->epilogue.addend;
      producer->epilogue = node.epilogue;
      node = std::exchange(*producer, {});
    }
    producers[node.outputs.at(0).value] = &node;
    for (const ValueId value : node.reads()) read[value] = true;
  }
  erase_removed(graph);
}

void merge_conversions(Graph& graph) {
  std::vector<bool> written(graph.values.size());
  std::vector<bool> read(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const Tensor& output : node.outputs) written[output.value] = true;
    for (const ValueId value : node.reads()) read[value] = true;
  }
  // A node that waits for no other can run earlier, and one for which no other waits can run later.
  std::map<std::tuple<const Op*, Phase, bool>, Merger> mergers;
  for (Node& node : graph.nodes) {
    if (node.fusion != Fusion::conversion) continue;
    const bool early = std::ranges::none_of(node.reads(), [&](ValueId value) -> bool { return written[value]; });
    if (!early && read[node.outputs[0].value]) continue;
    Merger& merger = mergers[{node.op, node.phase, early}];
    const Index values = node.outputs[0].size();
    if (merger.node == nullptr || (merger.values += values) > Merger::kMostValues) {
      merger = {&node, node.name, 1, values};
      continue;
    }
    merger.absorb(node);
    if (!early) std::swap(*std::exchange(merger.node, &node), node);
  }
  erase_removed(graph);
}

void keep_counts(Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const Tensor& output : node.outputs) {
      if (output.count != kNoValue) graph.values[output.count].kept = true;
    }
  }
}

}  // namespace cairn
