#include "engine/train/runner.h"

#include <bit>

#include "engine/runtime/inspect.h"

namespace cairn {

FaultKind kind_of(const FaultRecord& record) {
  return is_non_finite(record) ? FaultKind::non_finite : FaultKind::bounds;
}

FaultKind kind_of(const InputError& error) {
  return dynamic_cast<const StorageError*>(&error) != nullptr ? FaultKind::storage : FaultKind::damage;
}

Runner::Runner(Heartbeat& heartbeat, int rank, std::vector<Injection> injections, std::optional<Inspection> inspection)
    : heartbeat_(heartbeat), rank_(rank), injector_(std::move(injections), rank, heartbeat), inspection_(inspection) {}

void Runner::publish_nodes(const Graph& graph, Stage stage) {
  const auto index = static_cast<std::size_t>(stage);
  if (heartbeat_.node_counts.at(index) != 0) return;
  std::vector<std::string> table;
  for (const Node& node : graph.nodes) {
    const NodeReport report = report_on(node);
    table.insert(table.end(), {report.name, report.op, report.source, report.attributes});
  }
  heartbeat_.nodes.at(index).assign(table);
  heartbeat_.node_counts.at(index) = static_cast<int>(graph.nodes.size());
}

void Runner::run(Program& program, const RunName& name, const std::function<void()>& whole) {
  const std::size_t nodes = program.graph().nodes.size();
  publish_nodes(program.graph(), name.stage);
  program.store().name_run(std::bit_cast<decltype(Position::run)>(name));
  heartbeat_.beat(Activity::computing);

  if (inspection_ && inspection_->covers(name)) {
    Fault fault{.rank = rank_, .run = name};
    const auto culprit = inspect(program, [&](std::size_t node, const NodeReport& report) {
      fault.node = static_cast<int>(node);
      heartbeat_.inputs.assign(report.inputs);
      injector_.run_node(program, node, name.iteration);
    });
    fault.kind = culprit && culprit->non_finite ? FaultKind::non_finite : FaultKind::bounds;
    if (culprit) throw FaultNoticed(fault, culprit->finding);
    heartbeat_.inputs.assign({});
  } else if (injector_.any_at(name.iteration)) {
    for (std::size_t node = 0; node < nodes; ++node) {
      program.mark(node);
      injector_.run_node(program, node, name.iteration);
    }
    program.mark(nodes);
  } else {
    whole ? whole() : program.run();
  }
}

}  // namespace cairn
