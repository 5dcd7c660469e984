#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/io/file.h"
#include "engine/runtime/inspect.h"
#include "tools/train/heartbeat.h"

namespace cairn {

struct Fault {
  FaultKind kind = FaultKind::crash;
  int rank = 0;
  RunName run;
  int doubted = 0;  // see Verdict
  NodeReport node;  // outside the graph, only a name such as "data"
  std::vector<std::string> images;
  std::vector<std::string> norms;
  std::string finding;
  std::string device;
  std::string health;  // of the GPUs

  std::optional<bool> recurred;            // unset where it was not replayed
  std::optional<bool> recurred_elsewhere;  // on a second GPU
  bool ends_run = true;
  bool stuck = false;  // a worker has outlived SIGKILL

  // Then its cause is known, and a replay could add nothing.
  bool is_of_data() const { return kind == FaultKind::storage || kind == FaultKind::images; }
};

// A fault of this kind in whatever the heartbeat's worker was doing.
Fault fault_in_flight(const Heartbeat& heartbeat, int rank, FaultKind kind, std::string finding);
// The fault that the heartbeat's worker noticed.
Fault fault_of_verdict(const Heartbeat& heartbeat);

// For a terminal, and as a line of faults.jsonl. The advice has commands for the run in `folder`.
std::string fault_text(const Fault& fault, const fs::path& folder, double lr);
std::string fault_json(const Fault& fault, const fs::path& folder, double lr);

}  // namespace cairn
