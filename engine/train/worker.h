#pragma once

#include "engine/train/job.h"

namespace cairn {

// Does one rank's share of a job. Ends the process, and leaves its Ending in the heartbeat.
[[noreturn]] void work(const Job& job, Heartbeat& heartbeat);

}  // namespace cairn
