#include "tools/detection/programs.h"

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

BatchShape capacities_of(const BatchLimits& limits, int images) {
  return {.images = images,
          .objects = limits.objects,
          .polygons = limits.polygons,
          .points = limits.points,
          .chart_points = limits.chart_points};
}

}  // namespace

Blueprint<TrainingPorts> plan_training(const Config& config, const BatchLimits& limits) {
  const int images = config.solver.batch / config.solver.accumulate;
  return make_blueprint(build_training, config.model, capacities_of(limits, images), limits.shapes);
}

Blueprint<TrainingPorts> plan_losses(const Config& config, const BatchLimits& limits) {
  return make_blueprint(build_losses, config.model, capacities_of(limits, 1), limits.shapes);
}

Blueprint<InferencePorts> plan_inference(const Config& config) {
  return make_blueprint(build_inference, config.model, {}, test_shapes(config.input));
}

}  // namespace cairn
