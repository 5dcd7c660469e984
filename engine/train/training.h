#pragma once

#include <chrono>

#include "engine/train/checkpoint.h"
#include "engine/train/monitor.h"

namespace cairn {

// One rank's training loop, with its checkpoints and validations. Only the first rank writes.
class Training {
 public:
  // The memory holds the state after `iteration`, which a checkpoint holds too if it is `saved`.
  Training(Replica& replica, TrainingMemory& memory, Collective& collective, Heartbeat& heartbeat, int iteration,
           bool saved);

  // With `rescore`, scores mean something else from now on.
  Ending run(bool rescore);

 private:
  using Clock = std::chrono::steady_clock;

  bool precedes_inspection(int iteration) const;
  bool is_checkpoint_due(int iteration) const;
  bool is_validation_due(int iteration) const;
  bool is_out_of_patience() const;
  // Whether the host has to catch up with the device after this iteration.
  bool must_pause(int iteration) const;

  Ending train();
  [[noreturn]] void fail_together(const FaultNoticed& fault);
  void finish(std::future<StepMetrics> step);
  void leave_out(const Damages& damages);
  void pause();
  // All ranks call it, and compare their weights.
  void checkpoint();
  void download(const std::string& buffer, std::vector<float>& to) const;
  Snapshot& download_weights();
  void write_checkpoint(Snapshot& snapshot);
  std::optional<Validation> examine();
  std::vector<std::string> gather(std::string bytes);
  void score_best_again();
  void validate();
  void write_model(const fs::path& path);
  void print_result() const;

  // The best score so far, and how many validations there have been since.
  struct BestScore {
    std::optional<double> best;
    int since = 0;
    int validated = 0;  // the last iteration that was
    int rescored = 0;   // when the best was scored again. Until training has gone on, no gain is expected.

    // Whether it is a new best.
    bool add(int iteration, std::optional<double> score);
  };

  const Job& job_;
  Replica& replica_;
  TrainingMemory& memory_;
  Collective& collective_;
  Heartbeat& heartbeat_;
  bool writes_;
  int last_;
  int iteration_;                // the last that is known to be good
  std::size_t validations_ = 0;  // in the log
  int saved_;                    // the last that a checkpoint holds
  Clock::time_point saved_at_ = Clock::now();
  std::chrono::duration<double> longest_save_{};
  Requests requests_;
  double loss_ = 0;
  BestScore best_score_;
  std::string table_;  // of the last scores

  Runner runner_;
  Stepper stepper_;
  Monitor monitor_;
  Validator validator_;
  CheckpointWriter writer_;
  BackgroundWriter background_;  // last, as its thread uses the others
};

}  // namespace cairn
