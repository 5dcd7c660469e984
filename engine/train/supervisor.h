#pragma once

#include "engine/train/job.h"

namespace cairn {

// Runs a job's workers to the end, and returns the exit status. After a fault it starts them again from the last
// checkpoint, with the failing step checked after every node: a fault that recurs ends the run, and one that does not
// is logged. Under a launcher any fault ends the run. This process never touches a device.
int supervise(const Job& job);

}  // namespace cairn
