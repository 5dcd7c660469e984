#pragma once

#include <deque>
#include <functional>

#include "engine/train/hosts.h"
#include "engine/train/process.h"

namespace cairn {

// How one attempt at a job ended.
struct Outcome {
  int status = 0;
  std::optional<FaultReport> fault;
  std::string refusal;
};

// The workers of one attempt: every rank or, under a launcher, this one.
class WorkerGroup {
 public:
  // `injections_fired` is by rank, and is kept up to date.
  WorkerGroup(const Job& job, Hosts* hosts, std::vector<std::uint32_t>& injections_fired);

  // Watches until all have ended, one has failed or none moves, and then kills those that are left.
  Outcome wait(const std::function<void()>& meanwhile = {});

  // The last iteration that all have finished.
  int completed() const;
  void stop(int signal);

 private:
  // Asks the workers to save and end. A second Ctrl-C ends the attempt at once.
  std::optional<Outcome> heed_signal();
  std::optional<Outcome> judge();
  Outcome lost_link();
  bool may_be_saving();
  // Returns whether all have gone.
  bool kill_all();

  const Job& job_;
  double patience_ = job_.options.watchdog.seconds;
  bool writes_ = job_.purpose != Purpose::replay;
  Hosts* hosts_;
  std::vector<std::uint32_t>& injections_fired_;
  std::deque<Worker> workers_;
  double all_stalled_seconds_ = 0;
  double seconds_since_ending_ = 0;
  int stopping_ticks_ = 0;
  int heard_interrupts_ = 0;
};

}  // namespace cairn
