#pragma once

#include "engine/graph/graph.h"
#include "engine/runtime/weights.h"

namespace cairn {

// What follows the backward pass, as graphs on the store's flat buffers. Iterations count from 1.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  // The name in the store of what is summed over the ranks.
  static const char* summed_gradients(int micro_batches) {
    return micro_batches > 1 ? "gradient_sum" : Weights::kGradientBuffer;
  }

  // Its buffers, each with a float for every trained weight. The trainer allocates, saves and restores them by name.
  virtual std::vector<std::string> state() const = 0;
  virtual double base_learning_rate() const = 0;
  virtual double learning_rate(int iteration) const = 0;
  virtual std::vector<float> rates(int iteration) const = 0;

  // Runs after each micro-batch, with an input "first" that is 1 for the first. It adds the gradients to their sum, and
  // lets a fault stop the other ranks too. With one micro-batch on one rank it has no nodes.
  virtual Graph accumulate_graph(const ParameterLayout& layout, int micro_batches, int ranks) const = 0;
  // Runs once the gradients are summed over the ranks. Its input is "rates", and its output that sum's "grad_norm".
  virtual Graph update_graph(const ParameterLayout& layout, int micro_batches, int ranks) const = 0;
};

}  // namespace cairn
