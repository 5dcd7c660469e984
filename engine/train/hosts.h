#pragma once

// Ranks that a launcher has started, each with a supervisor of its own. These talk through the run folder alone.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/train/job.h"

namespace cairn {

// From the variables of torchrun, mpirun or srun. Nothing unless one of them started several ranks.
std::optional<Rank> launched_rank();
// For a launched rank that sees this many GPUs: why some get no rank. Only the first rank of a host has an answer.
std::optional<std::string> idle_gpus(int gpus);

class Hosts {
 public:
  // Agrees with the other ranks on a fresh folder below `rendezvous`. Refuses to wait longer than `patience` seconds,
  // and gives up at a stop signal.
  Hosts(const fs::path& rendezvous, const Rank& own, double patience);

  const fs::path& folder() const { return folder_; }

  // Shows that this supervisor lives, and whether its worker is busy or waits for the others.
  void publish(bool busy);
  // Whether another rank has been busy since the last look.
  bool look();
  // The ranks that show no sign of life over a few seconds.
  std::vector<int> silent_ranks();

  // Ends the job with this exit status. True for the one rank that got there first, which then reports why.
  bool claim_ending(int status) const;
  std::optional<int> ending() const;

 private:
  fs::path status_file(int rank) const;

  Rank own_;
  fs::path folder_;
  int beats_ = 0;
  std::map<int, int> seen_;  // each rank's beats
};

}  // namespace cairn
