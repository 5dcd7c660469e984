#pragma once

#include <map>
#include <optional>

#include "engine/io/prefetcher.h"
#include "engine/runtime/collective.h"
#include "engine/train/memory.h"
#include "engine/train/runner.h"
#include "engine/train/timing.h"

namespace cairn {

struct Seconds {
  double total = 0;
  double data = 0;
  double forward = 0;
  double backward = 0;
  double reduce = 0;  // waiting for the other ranks
  double update = 0;
};

// One rank's view of one iteration.
struct StepMetrics {
  int iteration = 0;
  std::map<std::string, double> losses;  // means over its micro-batches
  double grad_norm = 0;
  std::map<std::string, Index> counters;
  Seconds seconds;
  Timing timing = Timing::nodes;
  std::vector<NodeCost> nodes;
  std::optional<double> reference;  // the seconds of reference_work(), after some of the steps that time each node
  Damages damages;                  // that this iteration found

  std::optional<Fault> fault;
  std::string finding;
  bool withheld = false;  // the weights are still those from before this iteration
};

// Queues training iterations. On a GPU the host does not wait in launch(), so it can run a step ahead.
class Stepper {
 public:
  // A GPU times each node in one step of this many, as that slows the step down.
  static constexpr int kTimedEvery = 16;

  Stepper(Replica& replica, TrainingMemory& memory, Collective& collective, Runner& runner, int first_iteration);

  // Iterations follow one another from the first. The result waits for the device when it is read.
  // Each node is timed if that is asked for, or costs nothing, or the step is one of the sample.
  std::future<StepMetrics> launch(Timing least = Timing::phases);

  // The last iteration whose update was queued.
  int updated() const { return updated_; }
  // What StepMetrics::nodes refers to.
  const std::vector<NodeLabel>& labels() const { return labels_; }

 private:
  struct Queued;
  // A stretch of the flat gradients that is summed over the ranks in one call.
  struct Bucket {
    Index offset = 0;
    Index size = 0;
    std::size_t ready = 0;  // once this many of the step's nodes have run
  };
  struct Loaded {
    MicroBatch batch;
    Damages damages;
  };

  void plan_buckets(const Graph& step, const ParameterLayout& layout);
  Loaded load(int iteration, int micro_batch, Damages damages = {}) const;
  std::optional<MicroBatch> next_batch(const RunName& name, StepMetrics& metrics);
  void run_model(const RunName& name, const MicroBatch& batch, Queued& queued);
  void run_micro_batch(int index, Queued& queued);
  void reduce_buckets(std::size_t ready);
  StepMetrics read(Queued& queued) const;

  Replica& replica_;
  Store& store_;
  Collective& collective_;
  Runner& runner_;
  int iteration_;  // the last that was launched
  int updated_ = iteration_;
  Damages found_;  // by this rank, which knows of them an iteration before the others do

  ProgramCache programs_;
  Program accumulate_;
  Program update_;
  Program reference_;
  int timed_steps_ = 0;
  std::optional<FaultNoticed> unreadable_;  // no step is applied after it

  std::vector<NodeLabel> labels_;
  std::array<int, 3> first_labels_{};  // by stage
  std::vector<Bucket> buckets_;
  std::size_t reduced_ = 0;  // of this iteration's buckets
  Prefetcher<Loaded> batches_;
};

}  // namespace cairn
