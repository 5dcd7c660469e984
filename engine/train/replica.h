#pragma once

#include "engine/train/job.h"

namespace cairn {

// Into how many micro-batches each rank divides its share of a batch. On fewer ranks than the run began with, more of
// them keep their size. Refuses a batch that does not divide.
int micro_batches_of(const Job& job);

// A job's task on one rank's device, with its step planned. Nothing is allocated yet.
struct Replica {
  explicit Replica(Job given, const Damages& damages = {});

  Job job;            // with the rank's threads worked out
  int micro_batches;  // of this rank
  std::unique_ptr<Device> device;
  std::unique_ptr<Task> task;
  LeftOutItems left_out;
  Blueprint step;

  const Rank& rank = job.rank;
  const TaskSpec& spec = task->spec;
};

}  // namespace cairn
