#pragma once

#include <optional>

#include "engine/train/optimizer.h"

namespace cairn {

enum class UpdateRule { sgd, adamw };
enum class Schedule { steps, cosine };

// See docs/configuration.md. An unset optional follows from the others, or means "never".
struct SolverOptions {
  int batch = 16;
  int accumulate = 1;
  std::optional<int> iterations = 90000;  // exactly one of these two is set
  std::optional<double> epochs;
  UpdateRule optimizer = UpdateRule::sgd;
  std::optional<double> lr;
  double momentum = 0.9;  // for AdamW, beta1
  double beta2 = 0.999;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  Schedule schedule = Schedule::steps;
  std::optional<int> warmup;
  std::optional<std::vector<int>> decay_at;
};

// The default of decay_at.
std::vector<int> usual_decay_points(int iterations);
// Turns epochs of this many items into iterations, and then sets lr, weight_decay, warmup and decay_at where unset.
SolverOptions resolved(SolverOptions solver, int items);

// SGD or AdamW, with a warm-up, a schedule and clipping.
class Solver final : public Optimizer {
 public:
  explicit Solver(const SolverOptions& options) : options_(resolved(options, 1)) {}

  std::vector<std::string> state() const override;
  double base_learning_rate() const override { return *options_.lr; }
  double learning_rate(int iteration) const override;
  std::vector<float> rates(int iteration) const override;
  Graph accumulate_graph(const ParameterLayout& layout, int micro_batches, int ranks) const override;
  Graph update_graph(const ParameterLayout& layout, int micro_batches, int ranks) const override;

 private:
  SolverOptions options_;
};

}  // namespace cairn
