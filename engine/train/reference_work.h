#pragma once

#include "engine/train/timing.h"

namespace cairn {

// A small matrix product that never changes. When it takes longer, the machine has slowed, and not the model.
class ReferenceWork {
 public:
  explicit ReferenceWork(Store& store);

  // Queues it. Its one node is no part of any iteration.
  RunTimes run();

 private:
  Program program_;
};

}  // namespace cairn
