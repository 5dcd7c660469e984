#pragma once

#include <chrono>
#include <deque>

#include "engine/train/profile.h"
#include "engine/train/run_folder.h"
#include "engine/train/slowdown.h"
#include "engine/train/step.h"
#include "engine/train/storage.h"

namespace cairn {

// What any rank may ask of all.
struct Requests {
  int stop = 0;  // a signal
  bool checkpoint = false;
};

// An iteration as all ranks agree on it.
struct Agreement {
  Requests requests;
  std::optional<FaultNoticed> fault;  // the earliest in the step, of the lowest rank
  bool withheld = true;               // by every rank
  double loss = 0;
  Damages damages;
};

// Shares each iteration's metrics among the ranks. The first rank logs them, shows progress and warns of slowdowns.
class Monitor {
 public:
  // It writes to the folder unless that is empty.
  Monitor(const Replica& replica, Collective& collective, Heartbeat& heartbeat, const std::vector<NodeLabel>& labels,
          RunFolder folder, BackgroundWriter& background);

  // The gradient norms before the first iteration, for fault reports.
  void remember(double grad_norm);
  Agreement share(const StepMetrics& metrics, const Requests& requests);
  void write_profile() const;

 private:
  using Clock = std::chrono::steady_clock;

  void log(const StepMetrics& metrics, const std::vector<nlohmann::ordered_json>& ranks, Agreement& agreement);
  void show_progress(const nlohmann::ordered_json& line);
  void warn_of_drift(int iteration, const std::vector<nlohmann::ordered_json>& ranks);

  const Replica& replica_;
  Collective& collective_;
  Heartbeat& heartbeat_;
  RunFolder folder_;
  BackgroundWriter& background_;
  Profile profile_;
  SlowdownWatch drift_;
  StragglerWatch stragglers_;
  std::set<Slowdown::Kind> named_kinds_;  // of those that ranks are likely to share
  std::deque<std::string> norms_;

  // Since the last progress line.
  Clock::time_point shown_;
  int unshown_ = 0;
  double unshown_seconds_ = 0;
  std::map<std::string, double> unshown_losses_;
};

}  // namespace cairn
