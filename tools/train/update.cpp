#include "tools/train/update.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/optim/adamw.h"
#include "ops/optim/sgd.h"
#include "tools/train/memory.h"

namespace cairn {
namespace {

constexpr Index kBucketFloats = 4 << 20;

Tensor flat_buffer(Graph& graph, const ParameterLayout& layout, const char* name) {
  return graph.stored(name, DType::f32, {layout.trained_size()});
}

}  // namespace

double learning_rate(const SolverOptions& solver, int iteration) {
  const int done = iteration - 1;
  const double warmth = done < *solver.warmup ? std::lerp(0.001, 1.0, 1.0 * done / *solver.warmup) : 1;
  if (solver.schedule == Schedule::cosine) {
    return *solver.lr * warmth * (1 + std::cos(std::numbers::pi * done / *solver.iterations)) / 2;
  }
  const auto decays = std::ranges::count_if(*solver.decay_at, [&](int at) { return at <= done; });
  return *solver.lr * warmth / std::pow(10, decays);
}

std::vector<float> update_rates(const SolverOptions& solver, int iteration) {
  const double lr = learning_rate(solver, iteration);
  if (solver.optimizer == Optimizer::sgd) return {static_cast<float>(lr)};
  const auto rates = adamw_rates(lr, solver.momentum, solver.beta2, iteration);
  return {rates.begin(), rates.end()};
}

const char* summed_gradients(int parts) { return parts > 1 ? TrainingMemory::kGradientSum : Weights::kGradientBuffer; }

SettleGraph::SettleGraph(const ParameterLayout& layout, int parts, int ranks) : first(graph.input(DType::i32, {1})) {
  graph.phase = Phase::update;
  const Scope solver(graph, "solver");
  Tensor gradients = flat_buffer(graph, layout, Weights::kGradientBuffer);
  if (parts > 1) {
    const Tensor sum = flat_buffer(graph, layout, TrainingMemory::kGradientSum);
    gradients = accumulate(solver / "accumulate", sum, gradients, first, 1 / static_cast<float>(parts));
  }
  if (ranks > 1) veto(solver / "veto", gradients);
}

UpdateGraph::UpdateGraph(const ParameterLayout& layout, const SolverOptions& solver, int parts, int ranks)
    : rate(graph.input(DType::f32, {std::ssize(update_rates(solver, 1))})) {
  graph.phase = Phase::update;
  const Scope scope(graph, "solver");
  Tensor gradients = flat_buffer(graph, layout, summed_gradients(parts));
  norm = gradient_norm(scope / "gradient_norm", gradients);
  graph.keep(norm);
  if (solver.clip_norm) {
    gradients = clip_gradients(scope / "clip", gradients, norm, static_cast<float>(*solver.clip_norm * ranks));
  }
  const Tensor weights = flat_buffer(graph, layout, Weights::kBuffer);
  const Tensor momentum = flat_buffer(graph, layout, TrainingMemory::kMomentum);
  const auto decay = static_cast<float>(*solver.weight_decay);
  const float scale = 1 / static_cast<float>(ranks);
  if (solver.optimizer == Optimizer::adamw) {
    adamw(scope / "adamw", weights, momentum, flat_buffer(graph, layout, TrainingMemory::kSecondMoment), gradients,
          rate, {solver.momentum, solver.beta2, decay, layout.decayed_size(), scale});
  } else {
    sgd(scope / "sgd", weights, momentum, gradients, rate,
        {static_cast<float>(solver.momentum), decay, layout.decayed_size(), scale});
  }
}

std::vector<Bucket> plan_buckets(const Graph& step, const ParameterLayout& layout) {
  std::map<std::string, std::size_t> written;
  for (std::size_t node = 0; node < step.nodes.size(); ++node) {
    for (const Tensor& output : step.nodes[node].outputs) written[step.values[output.value].stored_as] = node + 1;
  }
  std::vector<Bucket> buckets;
  for (const auto& entry : layout.entries()) {
    if (entry.update == Update::frozen) break;
    if (buckets.empty() || buckets.back().size >= kBucketFloats) buckets.push_back({entry.offset});
    buckets.back().size = entry.offset + element_count(entry.shape) - buckets.back().offset;
    buckets.back().ready = std::max(buckets.back().ready, written.at(gradient_name(entry.name)));
  }
  buckets.front().ready = step.nodes.size() + 1;
  std::ranges::stable_sort(buckets, {}, &Bucket::ready);
  return buckets;
}

}  // namespace cairn
