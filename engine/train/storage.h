#pragma once

// Storage comes and goes: a network folder is away for a moment, or a disk is full until a file is deleted.

#include <algorithm>
#include <functional>

#include "engine/io/serial_queue.h"

namespace cairn {

// For how long a run tries again. It gives up before its watchdog would take that for a hang.
inline double storage_patience(double watchdog_seconds) { return std::min(60.0, watchdog_seconds / 2); }

// Repeats the action while it throws a StorageError, for up to `seconds` or until `give_up` says so.
void with_patience(double seconds, const std::function<void()>& action, const std::function<bool()>& give_up = {});

// Does a run's writes on a thread of its own, in order and with patience, while training goes on. Nothing that was
// posted after a write that failed for good is written, so no checkpoint is ever ahead of the logs.
class BackgroundWriter {
 public:
  enum class Need { vital, optional };  // an optional write that fails is dropped, with one warning

  explicit BackgroundWriter(double patience) : patience_(patience) {}

  // A write that throws must leave things so that it can be repeated.
  void post(std::function<void()> write, Need need = Need::vital);
  // Both throw what a vital write threw. The first waits for all that were posted.
  void wait() { writes_.wait(); }
  void poll() { writes_.poll(); }

 private:
  double patience_;
  bool dropping_ = false;  // optional writes, after one try each
  SerialQueue writes_;
};

}  // namespace cairn
