#include "engine/runtime/inspect.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "engine/graph/floats.h"

namespace cairn {
namespace {

struct Summary {
  bool finite = true;
  std::string text;
};

Summary summarize_floats(Floats values, Index size) {
  Index bad = 0;
  float largest = 0;
  for (Index at = 0; at < size; ++at) {
    const float magnitude = std::abs(values[at]);
    bad += !std::isfinite(magnitude);
    largest = std::max(largest, magnitude);
  }
  if (bad == 0) return {true, fmt::format("finite, largest {:.2g}", largest)};
  Index first = 0;
  while (std::isfinite(values[first])) ++first;
  return {false,
          fmt::format("has {} of {} values not finite, first {} at element {}", bad, size, values[first], first)};
}

Summary summarize(const Program& program, const Tensor& tensor) {
  if (tensor.dtype == DType::u8) return {true, "bytes"};
  if (tensor.dtype == DType::i32) {
    const auto values = program.read<std::int32_t>(tensor);
    if (values.empty()) return {true, "with no live row"};
    const auto [least, most] = std::ranges::minmax(values);
    return {true, fmt::format("from {} to {}", least, most)};
  }
  std::vector<std::byte> bytes = program.read<std::byte>(tensor);
  if (bytes.empty()) return {true, "with no live row"};
  return summarize_floats({bytes.data(), tensor.dtype == DType::bf16}, bytes.size() / size_of(tensor.dtype));
}

// A merged node converts the weights of many layers, so its own name does not say whose an output is.
std::string purpose(const Graph& graph, const Node& node, const Tensor& output) {
  if (node.fusion != Fusion::conversion) return "";
  const auto reader = std::ranges::find_if(
      graph.nodes, [&](const Node& other) { return std::ranges::contains(other.reads(), output.value); });
  return ", for " + (reader == graph.nodes.end() ? graph.values[output.value].stored_as : reader->name) + ",";
}

}  // namespace

NodeReport report_on(const Node& node) {
  NodeReport report{node.name, std::string(node.op->name()), fmt::format("{}:{}", node.source.file, node.source.line)};
  report.attributes = describe(node.attributes);
  for (const NamedTensor& input : node.inputs) {
    report.inputs.push_back(fmt::format("{} {}", input.name, describe(input.tensor)));
  }
  return report;
}

std::optional<Culprit> inspect(Program& program, const RunNode& run_node) {
  const Graph& graph = program.graph();
  std::map<ValueId, Summary> summaries;  // taken once, as a node may write over its input
  const auto summary_of = [&](const Tensor& tensor) -> const Summary& {
    const auto [place, fresh] = summaries.try_emplace(graph.resolve(tensor.value));
    if (fresh) place->second = summarize(program, tensor);
    return place->second;
  };

  program.store().clear_fault();
  for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
    const Node& node = graph.nodes[index];
    NodeReport report = report_on(node);
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      report.inputs[i] += " " + summary_of(node.inputs[i].tensor).text;

    program.mark(index);
    run_node ? run_node(index, report) : program.run_node(index);

    if (const auto fault = program.store().fault()) {
      return Culprit{report, is_non_finite(*fault), describe(*fault)};
    }
    for (const Tensor& output : node.outputs) {
      const Summary& summary = summary_of(output);
      if (summary.finite) continue;
      return Culprit{report, true,
                     fmt::format("output {}{} {}", describe(output), purpose(graph, node, output), summary.text)};
    }
  }
  program.mark(graph.nodes.size());
  return {};
}

}  // namespace cairn
