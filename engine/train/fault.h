#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/inspect.h"
#include "engine/train/job.h"

namespace cairn {

struct FaultReport {
  FaultKind kind = FaultKind::crash;
  int rank = 0;
  RunName run;
  int doubted = 0;  // see Fault
  NodeReport node;  // outside the graph, only a name such as "data"
  std::vector<std::string> items;
  std::vector<std::string> norms;
  std::string finding;
  std::string device;
  double base_learning_rate = 0;
  std::string health;  // of the GPUs

  std::optional<bool> recurred;            // unset where it was not replayed
  std::optional<bool> recurred_elsewhere;  // on a second GPU
  bool ends_run = true;
  bool stuck = false;  // a worker has outlived SIGKILL

  // Then its cause is known, and a replay could add nothing.
  bool is_of_data() const { return kind == FaultKind::storage || kind == FaultKind::damage; }
};

// A fault of this kind in whatever the heartbeat's worker was doing.
FaultReport fault_in_flight(const Heartbeat& heartbeat, int rank, FaultKind kind, std::string finding);
// The fault that the heartbeat's worker noticed.
FaultReport noticed_fault(const Heartbeat& heartbeat);

// For a terminal, and as a line of faults.jsonl.
std::string fault_text(const FaultReport& fault, const Wording& wording);
std::string fault_json(const FaultReport& fault, const Wording& wording);

}  // namespace cairn
