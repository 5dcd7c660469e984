#pragma once

// The trainer's entry. It starts worker processes, so the caller must not have opened a device or started a thread.

#include "engine/train/task.h"

namespace cairn {

// One worker's place in a job.
struct Rank {
  int index = 0;
  int world_size = 1;
  int first_world_size = 1;  // that the run began with
  int local_size = 1;        // the ranks on its host
  int gpu = 0;
  int threads = 0;
  int loader_threads = 0;  // 0 follows from the device and the threads
};

// What a task is made for, in its worker.
struct TaskContext {
  const Device& device;
  const Rank& rank;
  int micro_batch_size;
  const RunFolder& folder;  // its path is empty outside a run
  const Damages& left_out;  // items whose files must not be looked at
};

struct TrainerOptions {
  DeviceChoice device = DeviceChoice::automatic;
  int batch = 1;       // items in an iteration, over all ranks
  int accumulate = 1;  // micro-batches on each rank
  CheckpointOptions checkpoint;
  WatchdogOptions watchdog;
};

// The words of a program's own in the trainer's messages.
struct Wording {
  std::string items = "items";  // what a batch holds
  std::string resume;           // the command that continues the run, to which advice may add --set KEY=VALUE
  std::string replay;           // optional: the command that replays it, less the iteration
  std::string warm_start;       // optional: the key that starts a new run from a model
  std::string sizes = "the model's size";  // what to lower where memory is short
};

enum class Purpose {
  train,   // a new run, or the same one again
  resume,  // with any changes to its settings
  replay,  // up to the inspection's last iteration, writing nothing
};

// What a command line says about one start of a job.
struct RunOptions {
  int threads = 0;  // 0 is the run's own number, or every core
  int loader_threads = 0;
  int ranks = 0;  // on this host; 0 is the run's own number, or else every GPU
  bool json = false;
  bool profile = false;
  std::vector<std::string> injections;  // each KIND:NODE@ITERATION[,once][,rank=R][,output=K]
};

struct Job {
  std::function<std::unique_ptr<Task>(const TaskContext&)> make_task;
  TrainerOptions options;
  Wording wording;
  RunFolder folder;
  Purpose purpose = Purpose::train;
  std::optional<Inspection> inspection;

  // run_job() fills these.
  RunOptions asked;
  Rank rank;
  int gpus = 0;         // that are visible
  fs::path rendezvous;  // see Membership
  std::vector<Injection> injections;
  bool launched = false;                      // then nothing here restarts the other ranks
  decltype(&open_device) open = open_device;  // tests give a worker other devices
};

// Runs a job to its end under a supervisor, and prints the result. Returns the exit status, or throws InputError.
int run_job(Job job, const RunOptions& options);

}  // namespace cairn
