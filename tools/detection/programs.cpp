#include "tools/detection/programs.h"

#include <ranges>

#include <fmt/core.h>

namespace cairn {
namespace {

using AddHead = std::function<void(const Head&, const HeadInputs&)>;

Blueprint plan(decltype(&build_training) build, const Config& config, int images, const BatchLimits& limits,
               const AddHead& add) {
  const auto build_for = [=, model = config.model, heads = config.heads()](Graph& graph, const Shape& padded) {
    build(graph, model, {images, padded[0], padded[1], limits.objects}, [&](const HeadInputs& in) {
      for (const auto& head : heads) add(*head, in);
    });
  };
  const auto shapes = limits.shapes | std::views::transform([](Size size) { return shape_of(size); });
  return make_blueprint(build_for, std::ranges::to<std::vector>(shapes));
}

AddHead add_losses(const BatchLimits& limits) {
  return [=](const Head& head, const HeadInputs& in) { in.scope.graph().losses.append_range(head.losses(in, limits)); };
}

void add_outputs(const Head& head, const HeadInputs& in) {
  for (int index = 0; const Tensor& output : head.outputs(in))
    in.scope.graph().output(output_name(head, index++), output);
}

}  // namespace

std::string output_name(const Head& head, int index) { return fmt::format("{}.{}", head.facts.name, index); }

Blueprint plan_training(const Config& config, const BatchLimits& limits) {
  return plan(build_training, config, config.solver.batch / config.solver.accumulate, limits, add_losses(limits));
}

Blueprint plan_losses(const Config& config, const BatchLimits& limits) {
  return plan(build_losses, config, 1, limits, add_losses(limits));
}

Blueprint plan_inference(const Config& config) {
  return plan(build_inference, config, 1, {.shapes = test_shapes(config.input)}, add_outputs);
}

void write_batch(Program& program, const Config& config, const Batch& batch, std::uint32_t seed, int step) {
  program.write("pixels", batch.pixels);
  program.write("sizes", batch.sizes);
  program.write("boxes", batch.boxes);
  program.write("labels", batch.labels);
  program.write("counts", batch.counts);
  program.write("random_key", std::array{static_cast<int>(seed), step, batch.first_place});
  for (const auto& head : config.heads()) head->write_inputs(program, batch);
}

}  // namespace cairn
