#pragma once

#include <memory>
#include <optional>

#include "data/loader/loader.h"
#include "tools/detection/programs.h"
#include "tools/train/damaged_images.h"

namespace cairn {

// One worker's place in a job.
struct Seat {
  int rank = 0;
  int ranks = 1;
  int first_ranks = 1;  // that the run began with
  int ranks_on_host = 1;
  int card = 0;
  int threads = 0;
  int loader_threads = 0;                     // 0 follows from the device and the threads
  decltype(&open_device) open = open_device;  // tests seat a worker on other devices
};

// Into how many parts each rank divides its share of a batch. On fewer ranks than the run began with, more parts keep
// their size. Refuses a batch that does not divide.
int parts_per_rank(const SolverOptions& solver, const Seat& seat);

// A config resolved for a device and its data, with every program planned. Nothing is allocated yet.
struct Job {
  // The files of damaged images are not looked at.
  Job(Config given, const Seat& place, const Damages& damages = {});
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  // The step's blueprint if each rank ran this many parts.
  Blueprint plan_step(int parts_of_rank) const;

  Seat seat;
  Config config;
  int parts;  // of this rank
  std::unique_ptr<Device> device;
  Dataset train;
  std::uint64_t fingerprint = 0;  // of `train`
  std::optional<Dataset> val;
  std::optional<ImageReader> reader;
  std::optional<TrainLoader> loader;
  std::optional<TrainLoader> val_loader;  // single images at the test size; unset where a loss cannot be had
  Blueprint step;
  Blueprint losses;
  Blueprint detection;
};

// The paths of some of a data set's images.
std::vector<std::string> image_paths(const Dataset& dataset, const std::vector<int>& images);

}  // namespace cairn
