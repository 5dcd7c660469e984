#pragma once

// What follows the backward pass.

#include "engine/runtime/weights.h"
#include "tools/config/config.h"

namespace cairn {

// At an iteration that counts from 1.
double learning_rate(const SolverOptions& solver, int iteration);
// What UpdateGraph::rate holds then.
std::vector<float> update_rates(const SolverOptions& solver, int iteration);

// Runs after each part. It adds the part's gradients to the others', and lets a fault stop the other ranks too.
// With one part on one rank it has no nodes.
struct SettleGraph {
  SettleGraph(const ParameterLayout& layout, int parts, int ranks);

  Graph graph;
  Tensor first;  // i32[1]: whether this is the first part
};

// Runs once the gradients are summed over the ranks.
struct UpdateGraph {
  UpdateGraph(const ParameterLayout& layout, const SolverOptions& solver, int parts, int ranks);

  Graph graph;
  Tensor rate;
  Tensor norm;  // of that sum, before clipping
};

// The name in the store of what is summed over the ranks.
const char* summed_gradients(int parts);

// A stretch of the flat gradients that is summed over the ranks in one call.
struct Bucket {
  Index offset = 0;
  Index size = 0;
  std::size_t ready = 0;  // once this many of the step's nodes have run
};

// In the order in which they are ready, which is the same for every shape. The last one carries the veto.
std::vector<Bucket> plan_buckets(const Graph& step, const ParameterLayout& layout);

}  // namespace cairn
