#include "ops/optim/solver.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/io/error.h"
#include "ops/optim/adamw.h"
#include "ops/optim/sgd.h"

namespace cairn {
namespace {

Tensor flat_buffer(Graph& graph, const ParameterLayout& layout, const std::string& name) {
  return graph.stored(name, DType::f32, {layout.trained_size()});
}

}  // namespace

std::vector<int> usual_decay_points(int iterations) {
  const auto after = [&](std::int64_t ninths) { return static_cast<int>(std::max(iterations * ninths / 9, 1L)); };
  return {after(6), after(8)};
}

SolverOptions resolved(SolverOptions solver, int items) {
  if (solver.epochs) {
    const double needed = std::ceil(*solver.epochs * items / solver.batch);
    if (needed > 1e9) reject("solver.epochs: {} epochs are more than 1000000000 iterations", *solver.epochs);
    solver.iterations = std::max(static_cast<int>(needed), 1);
    solver.epochs.reset();
  }
  const bool adamw = solver.optimizer == UpdateRule::adamw;
  if (!solver.lr) solver.lr = adamw ? 0.0001 * std::sqrt(solver.batch / 16.0) : 0.02 * solver.batch / 16;
  if (!solver.weight_decay) solver.weight_decay = adamw ? 0.05 : 0.0001;
  if (!solver.warmup) solver.warmup = std::min(1000, *solver.iterations / 10);
  if (!solver.decay_at) solver.decay_at = usual_decay_points(*solver.iterations);
  return solver;
}

std::vector<std::string> Solver::state() const {
  if (options_.optimizer == UpdateRule::sgd) return {"momentum"};
  return {"momentum", "second_moment"};
}

double Solver::learning_rate(int iteration) const {
  const int done = iteration - 1;
  const double warmth = done < *options_.warmup ? std::lerp(0.001, 1.0, 1.0 * done / *options_.warmup) : 1;
  if (options_.schedule == Schedule::cosine) {
    return *options_.lr * warmth * (1 + std::cos(std::numbers::pi * done / *options_.iterations)) / 2;
  }
  const auto decays = std::ranges::count_if(*options_.decay_at, [&](int at) { return at <= done; });
  return *options_.lr * warmth / std::pow(10, decays);
}

std::vector<float> Solver::rates(int iteration) const {
  const double lr = learning_rate(iteration);
  if (options_.optimizer == UpdateRule::sgd) return {static_cast<float>(lr)};
  return {std::from_range, adamw_rates(lr, options_.momentum, options_.beta2, iteration)};
}

Graph Solver::accumulate_graph(const ParameterLayout& layout, int micro_batches, int ranks) const {
  Graph graph{.phase = Phase::update};
  const Scope scope(graph, "solver");
  const Tensor first = graph.input("first", DType::i32, {1});
  Tensor gradients = flat_buffer(graph, layout, Weights::kGradientBuffer);
  if (micro_batches > 1) {
    const Tensor sum = flat_buffer(graph, layout, summed_gradients(micro_batches));
    gradients = accumulate(scope / "accumulate", sum, gradients, first, 1 / static_cast<float>(micro_batches));
  }
  if (ranks > 1) veto(scope / "veto", gradients);
  return graph;
}

Graph Solver::update_graph(const ParameterLayout& layout, int micro_batches, int ranks) const {
  Graph graph{.phase = Phase::update};
  const Scope scope(graph, "solver");
  const Tensor rate = graph.input("rates", DType::f32, {std::ssize(rates(1))});
  Tensor gradients = flat_buffer(graph, layout, summed_gradients(micro_batches));
  const Tensor norm = gradient_norm(scope / "gradient_norm", gradients);
  graph.output("grad_norm", norm);
  if (options_.clip_norm) {
    gradients = clip_gradients(scope / "clip", gradients, norm, static_cast<float>(*options_.clip_norm * ranks));
  }
  const Tensor weights = flat_buffer(graph, layout, Weights::kBuffer);
  std::vector<Tensor> moments;
  for (const std::string& name : state()) moments.push_back(flat_buffer(graph, layout, name));
  const auto decay = static_cast<float>(*options_.weight_decay);
  const float scale = 1 / static_cast<float>(ranks);
  if (options_.optimizer == UpdateRule::adamw) {
    adamw(scope / "adamw", weights, moments[0], moments[1], gradients, rate,
          {options_.momentum, options_.beta2, decay, layout.decayed_size(), scale});
  } else {
    sgd(scope / "sgd", weights, moments[0], gradients, rate,
        {static_cast<float>(options_.momentum), decay, layout.decayed_size(), scale});
  }
  return graph;
}

}  // namespace cairn
