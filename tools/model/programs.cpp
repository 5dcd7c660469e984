#include "tools/model/programs.h"

#include <deque>

namespace cairn {
namespace {

template <class Ports>
Blueprint<Ports> make_blueprint(Ports (*build)(Graph&, const ModelOptions&, const BatchShape&),
                                const ModelOptions& options, const BatchShape& capacities,
                                const std::vector<Size>& largest) {
  Blueprint<Ports> blueprint{[=](Graph& graph, Size padded) {
    BatchShape shape = capacities;
    shape.height = padded.height;
    shape.width = padded.width;
    return build(graph, options, shape);
  }};
  std::deque<Graph> graphs;
  std::vector<const Graph*> pointers;
  for (const Size padded : largest) {
    blueprint.build(graphs.emplace_back(), padded);
    pointers.push_back(&graphs.back());
  }
  blueprint.plan = plan_memory(pointers);
  blueprint.parameters = graphs.front().parameters;
  return blueprint;
}

}  // namespace

Blueprint<TrainingPorts> plan_training(const Config& config, const BatchLimits& limits) {
  const BatchShape capacities{.images = config.solver.batch / config.solver.accumulate,
                              .objects = limits.objects,
                              .polygons = limits.polygons,
                              .points = limits.points,
                              .chart_points = limits.chart_points};
  return make_blueprint(build_training, config.model, capacities, limits.shapes);
}

Blueprint<TrainingPorts> plan_losses(const Config& config, const BatchLimits& limits) {
  const BatchShape capacities{.objects = limits.objects,
                              .polygons = limits.polygons,
                              .points = limits.points,
                              .chart_points = limits.chart_points};
  return make_blueprint(build_losses, config.model, capacities, limits.shapes);
}

Blueprint<InferencePorts> plan_inference(const Config& config) {
  return make_blueprint(build_inference, config.model, {}, test_shapes(config.input));
}

}  // namespace cairn
