#include "examples/style/transfer.h"

#include <numeric>
#include <ranges>

#include <fmt/ranges.h>
#include <xxhash.h>

#include "engine/graph/autodiff.h"
#include "engine/graph/passes.h"
#include "examples/style/ops/ops.h"
#include "ops/nn/pointwise.h"
#include "ops/optim/solver.h"

namespace cairn::style {
namespace {

std::string style_name(Index layer) { return fmt::format("style{}", layer + 1); }

// The squared error as a share of the target's own square, so that the weights mean the same for any layer and network.
// Targets are frozen parameters, which checkpoints keep.
Loss relative_error(const Scope& scope, const Tensor& x, float weight) {
  const Tensor target = scope.parameter({.name = "target", .shape = x.shape, .update = Update::frozen});
  const Tensor scale = scope.parameter({.name = "scale", .shape = {1}, .update = Update::frozen});
  return {"loss_" + scope.name(), squared_error(scope / "loss", x, target, scale, weight)};
}

std::uint64_t hash(const Signal& signal, std::uint64_t seed) {
  return XXH3_64bits_withSeed(signal.values.data(), signal.values.size() * sizeof(float), seed);
}

}  // namespace

Transfer::Transfer(Settings settings, Network network, Signal content, Signal style)
    : settings_(std::move(settings)),
      network_(std::move(network)),
      content_(std::move(content)),
      style_(std::move(style)),
      targets_(make_blueprint([this](Graph& graph, const Shape&) { build_targets(graph); }, {Shape{}})) {
  const std::string sizes = fmt::format("content {} and style {}", content_.shape, style_.shape);
  spec = {.iterations = settings_.iterations,
          .optimizer = std::make_unique<Solver>(SolverOptions{.iterations = settings_.iterations,
                                                              .optimizer = UpdateRule::adamw,
                                                              .lr = settings_.lr,
                                                              .beta2 = 0.99,
                                                              .weight_decay = 0,
                                                              .schedule = Schedule::cosine}),
          .config = fmt::format("solver.iterations: {}\nsolver.lr: {}\nloss.style: {}\nloss.variation: {}\n{}",
                                settings_.iterations, settings_.lr, settings_.style_weight, settings_.variation_weight,
                                network_.config),
          .data = {.items = 2, .fingerprint = hash(style_, hash(content_, 0)), .size = sizes, .title = sizes},
          .other_graphs = {targets_}};
}

// Each output is named after the loss whose target it is.
void Transfer::build_targets(Graph& graph) const {
  const Features content = network_.features(graph, graph.input("signal.content", DType::f32, content_.shape));
  const Features style = network_.features(graph, graph.input("signal.style", DType::f32, style_.shape));
  graph.output("content", content.content);
  for (const auto& [layer, map] : std::views::enumerate(style.style)) {
    graph.output(style_name(layer), gram(Scope(graph, style_name(layer)), map));
  }
  optimize(graph);
}

void Transfer::build_step(Graph& graph) const {
  const Scope model(graph);
  const Tensor result = model.parameter({kResult, content_.shape});
  const Features features = network_.features(model, result);
  graph.losses = {relative_error(model / "content", features.content, 1)};
  for (const auto& [layer, map] : std::views::enumerate(features.style)) {
    const Scope scope = model / style_name(layer);
    graph.losses.push_back(
        relative_error(scope, gram(scope / "gram", map), settings_.style_weight / features.style.size()));
  }
  if (settings_.variation_weight > 0) {
    graph.losses.push_back(
        {"loss_variation", total_variation(model / "variation", result, settings_.variation_weight)});
  }
  for (const Loss& loss : graph.losses) graph.keep(loss.value);
  differentiate_parameters(graph, {std::from_range, graph.losses | std::views::transform(&Loss::value)}, add);
  optimize(graph);
}

Blueprint Transfer::plan_step(int /*micro_batch_size*/) const {
  return make_blueprint([this](Graph& graph, const Shape&) { build_step(graph); }, {Shape{}});
}

void Transfer::initialize(Weights& weights) const {
  const auto set = [&](const std::string& name, const std::vector<float>& values) {
    weights.set({name, {std::ssize(values)}}, values);
  };
  set(kResult, content_.values);
  network_.initialize(weights, targets_.parameters);

  ProgramCache programs(targets_, weights.store());
  Program& program = programs.at({});
  program.write("signal.content", content_.values);
  program.write("signal.style", style_.values);
  program.run();
  for (const auto& [name, tensor] : program.graph().ports) {
    if (program.graph().values[tensor.value].input) continue;
    const std::vector<float> target = program.read(tensor);
    const double square = std::inner_product(target.begin(), target.end(), target.begin(), 0.0);
    set(name + ".target", target);
    set(name + ".scale", {static_cast<float>(1 / square)});
  }
}

MicroBatch Transfer::load(int iteration, int micro_batch, const ReadItem& /*read*/) const {
  return {.items = items(iteration, micro_batch), .write = [](Program&) {}};  // the step reads parameters alone
}

std::vector<std::string> Transfer::items(int /*iteration*/, int /*micro_batch*/) const {
  return {settings_.content.string(), settings_.style.string()};
}

OnResume Transfer::on_resume(const std::string& key) const {
  return key.starts_with("solver.") || key.starts_with("loss.") ? OnResume::applied : OnResume::refused;
}

// Without "loss_", and with the layers of the style as one.
std::string Transfer::loss_label(const std::string& loss) const {
  return loss.starts_with("loss_style") ? "style" : loss.substr(5);
}

Signal read_result(const RunFolder& folder) {
  const TensorFile model(folder.model());
  return {model.entries().at(Transfer::kResult).shape, model.floats(Transfer::kResult)};
}

}  // namespace cairn::style
