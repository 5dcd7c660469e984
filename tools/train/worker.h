#pragma once

#include <optional>

#include "engine/runtime/collective.h"
#include "tools/train/job.h"
#include "tools/train/run_folder.h"
#include "tools/train/runner.h"

namespace cairn {

enum class Purpose {
  train,   // a new run, or the same one again
  resume,  // with any changes to its settings
  replay,  // up to the inspection's last iteration, writing nothing
};

// What a supervisor gives one worker to do.
struct Orders {
  Purpose purpose = Purpose::train;
  Config config;
  RunFolder folder;
  Seat seat;
  int cards = 0;  // the visible GPUs
  Membership membership;
  std::vector<Injection> injections;
  std::optional<Inspection> inspection;
  bool launched = false;  // then nothing here restarts the other ranks
  bool profile = false;
  bool json = false;
};

// Ends the process, and leaves its Ending in the heartbeat.
[[noreturn]] void work(const Orders& orders, Heartbeat& heartbeat);

}  // namespace cairn
