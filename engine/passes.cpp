#include "engine/passes.h"

#include <algorithm>
#include <utility>

namespace cairn {
namespace {

// An epilogue is an addend, then one activation.
bool can_absorb(const Node& producer, const Epilogue& next) {
  const Epilogue& own = producer.epilogue;
  return producer.fusion != Fusion::none && !own.relu && !own.gate && !(own.addend && next.addend);
}

// Nodes without an op are the ones that a pass has taken out.
void erase_removed(Graph& graph) {
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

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
  // A fused node moves to its consumer's place, so nothing may read its other outputs before that: its gradient may.
  std::vector<Node*> producers(graph.values.size());
  for (Node& node : graph.nodes) {
    const ValueId input = node.fusion == Fusion::pointwise ? node.inputs[0].tensor.value : kNoValue;
    Node* producer = input == kNoValue ? nullptr : producers[input];
    if (producer != nullptr && readers[input] == 1 && !graph.values[input].kept && producer->phase == node.phase &&
        can_absorb(*producer, node.epilogue)) {
      Tensor& result = producer->outputs[0];
      result.value = graph.values[input].fused_into = node.outputs[0].value;
      graph.values[result.value].may_replace = graph.values[input].may_replace;
      producer->inputs.insert(producer->inputs.end(), node.inputs.begin() + 1, node.inputs.end());
      if (!node.epilogue.addend) node.epilogue.addend = producer->epilogue.addend;
      producer->epilogue = node.epilogue;
      node = std::exchange(*producer, {});
    }
    producers[node.outputs.at(0).value] = &node;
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
