#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <sys/types.h>

#include "engine/train/fault.h"
#include "engine/train/job.h"

namespace cairn {

enum class SecondInterrupt { is_counted, kills };

// From now on SIGINT, SIGTERM and SIGHUP ask the work to stop, in this process and in its workers.
void catch_stop_signals(SecondInterrupt second = SecondInterrupt::is_counted);
// The one that has come, or 0.
int stop_signal();
// How often SIGINT has.
int interrupts();

// Does one rank's share of a job. Ends the process, and leaves its Ending in the heartbeat.
[[noreturn]] void work(const Job& job, Heartbeat& heartbeat);

// One worker process, and its heartbeat. It is killed with this object, or with this process.
class Worker {
 public:
  Worker(const Job& job, std::uint32_t injections_fired);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  int rank() const { return rank_; }
  pid_t pid() const { return pid_; }
  Heartbeat& heartbeat() const { return *heartbeat_; }

  // Looks at it again, this long after the last time.
  void observe(double seconds);
  // Does not wait: a process that is stuck in a driver outlives SIGKILL.
  void kill() const;
  bool gone() const { return status_.has_value(); }

  // It is over once it has left an ending, though its exit may still wait for a driver.
  bool running() const { return !gone() && !ending_; }
  // Unset while it runs, and after a signal.
  std::optional<Ending> ending() const { return ending_; }
  bool crashed() const { return ending_ ? ending_ == Ending::device_lost : gone(); }
  // For another rank.
  bool is_waiting() const;
  // Since it last moved. Start-up and scoring have no time limit, and count as moving.
  double stalled_seconds() const { return stalled_seconds_; }

  // What it died of or noticed, or a hang if it has stalled on its own for this long.
  std::optional<FaultReport> fault(double patience) const;

 private:
  int rank_;
  bool alone_;
  std::unique_ptr<Heartbeat, void (*)(Heartbeat*)> heartbeat_;
  pid_t pid_;
  std::optional<int> status_;
  std::optional<Ending> ending_;
  std::array<std::int32_t, 5> progress_{};
  double stalled_seconds_ = 0;
};

}  // namespace cairn
