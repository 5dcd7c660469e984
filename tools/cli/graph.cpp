#include <cstdio>
#include <ranges>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "data/formats/format.h"
#include "data/loader/loader.h"
#include "engine/io/error.h"
#include "engine/runtime/weights.h"
#include "ops/optim/solver.h"
#include "tools/cli/commands.h"
#include "tools/detection/programs.h"

namespace cairn {
namespace {

// Resolves the config for its data. A recipe can be looked at before its data is at hand.
BatchLimits limits_of_data(Config& config) {
  if (std::ranges::none_of(config.data.train, [](const Source& source) { return fs::exists(source.annotations); })) {
    BatchLimits limits{.objects = 100, .polygons = 100, .points = 10000, .shapes = test_shapes(config.input)};
    resolve_for_data(config, config.data.classes.empty() ? std::vector<std::string>(80) : config.data.classes, 1);
    fmt::print(stderr, "note: data.train is not there, so this is for {} classes, {} objects and test-size images\n",
               config.model.classes, limits.objects);
    return limits;
  }
  const Dataset dataset = load_dataset(config.data.train, config.data.classes);
  resolve_heads(config, dataset);
  const TrainLoader loader(dataset, config.input,
                           with_heads({.batch = config.solver.batch,
                                       .micro_batch_size = config.solver.batch / config.solver.accumulate,
                                       .skip_empty = config.data.skip_empty},
                                      config));
  resolve_for_data(config, dataset.classes, loader.usable_images());
  return loader.limits();
}

std::size_t output_bytes(const Node& node) {
  std::size_t bytes = 0;
  for (const Tensor& output : node.outputs) bytes += output.bytes();
  return bytes;
}

void print_nodes_as_json(const Graph& graph) {
  auto nodes = nlohmann::ordered_json::array();
  for (const Node& node : graph.nodes) {
    auto outputs = nlohmann::ordered_json::array();
    for (const Tensor& output : node.outputs) {
      outputs.push_back({{"dtype", name_of(output.dtype)}, {"shape", output.shape}});
    }
    auto attributes = nlohmann::ordered_json::object();
    for (const auto& [name, value] : node.attributes)
      std::visit([&](const auto& any) { attributes[name] = any; }, value);
    nodes.push_back({{"name", node.name},
                     {"op", node.op->name()},
                     {"attributes", attributes},
                     {"outputs", outputs},
                     {"bytes", output_bytes(node)},
                     {"flops", node.flops}});
  }
  fmt::print("{}\n", nodes.dump());
}

void print_nodes(const Graph& graph, const Plan& plan, Size shape) {
  std::size_t width = 0;
  for (const Node& node : graph.nodes) width = std::max(width, node.name.size());
  fmt::print("{:{}}  {:24} {:>9} {:>9}  outputs; attributes\n", "node", width, "op", "MB", "GFLOP");
  double flops = 0;
  for (const Node& node : graph.nodes) {
    const auto outputs = node.outputs | std::views::transform([](const Tensor& output) { return describe(output); });
    fmt::print("{:{}}  {:24} {:9.2f} {:9.2f}  {}{}{}\n", node.name, width, node.op->name(), output_bytes(node) / 1e6,
               node.flops / 1e9, fmt::join(outputs, ", "), node.attributes.empty() ? "" : "; ",
               describe(node.attributes));
    flops += node.flops;
  }
  fmt::print("{} nodes at {}x{}: {:.1f} GFLOP at full capacity, {:.0f} MB of arena, {:.0f} MB of weights\n",
             graph.nodes.size(), shape.width, shape.height, flops / 1e9, plan.bytes / 1e6,
             ParameterLayout(graph.parameters).size() * sizeof(float) / 1e6);
}

}  // namespace

void graph_command(const fs::path& config_file, const CommonOptions& common) {
  Config config = load_config(config_file, common.settings);
  resolve_for_device(config, *open_device({config.device, common.threads}),
                     config.solver.batch / config.solver.accumulate);
  const BatchLimits limits = limits_of_data(config);
  const Blueprint blueprint = plan_training(config, limits);
  const Size largest = std::ranges::max(limits.shapes, {}, [](Size size) { return size.width * size.height; });
  Graph graph;
  blueprint.build(graph, shape_of(largest));
  const ParameterLayout layout(graph.parameters);
  const Solver solver(config.solver);
  const int count = config.solver.accumulate;
  for (const Graph& after : {solver.accumulate_graph(layout, count, 1), solver.update_graph(layout, count, 1)}) {
    graph.nodes.append_range(after.nodes);
  }
  if (common.json) {
    print_nodes_as_json(graph);
  } else {
    print_nodes(graph, blueprint.plan, largest);
  }
}

}  // namespace cairn
