#include "tools/detection/programs.h"

#include <ranges>

#include "models/rcnn.h"

namespace cairn {
namespace {

Blueprint plan(void (*build)(Graph&, const ModelOptions&, const BatchShape&), const ModelOptions& options, int images,
               const BatchLimits& limits) {
  const auto build_for = [=](Graph& graph, const Shape& padded) {
    build(graph, options,
          {images, padded[0], padded[1], limits.objects, limits.polygons, limits.points, limits.chart_points});
  };
  const auto shapes = limits.shapes | std::views::transform([](Size size) { return shape_of(size); });
  return make_blueprint(build_for, std::ranges::to<std::vector>(shapes));
}

}  // namespace

Blueprint plan_training(const Config& config, const BatchLimits& limits) {
  return plan(build_training, config.model, config.solver.batch / config.solver.accumulate, limits);
}

Blueprint plan_losses(const Config& config, const BatchLimits& limits) {
  return plan(build_losses, config.model, 1, limits);
}

Blueprint plan_inference(const Config& config) {
  return plan(build_inference, config.model, 1, {.shapes = test_shapes(config.input)});
}

void write_batch(Program& program, const Batch& batch, std::uint32_t seed, int step) {
  const auto& ports = program.graph().ports;
  program.write("pixels", batch.pixels);
  program.write("sizes", batch.sizes);
  program.write("boxes", batch.boxes);
  program.write("labels", batch.labels);
  program.write("counts", batch.counts);
  program.write("random_key", std::array{static_cast<int>(seed), step, batch.first_place});
  if (ports.contains("keypoints")) program.write("keypoints", batch.keypoints);
  if (ports.contains("densepose.points")) {
    program.write("densepose.points", batch.chart_points);
    program.write("densepose.parts", batch.chart_parts);
    program.write("densepose.bodies", batch.chart_bodies);
  }
  if (!ports.contains("mask.points")) return;
  std::vector<float> points = batch.points;  // padded, so that an inspection sees no stale values
  points.resize(ports.at("mask.points").size());
  program.write("mask.points", points);
  program.write("mask.polygon_starts", batch.polygon_starts);
  program.write("mask.object_starts", batch.object_starts);
}

}  // namespace cairn
