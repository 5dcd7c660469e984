#pragma once

// A checkpoint is a model file that also holds the momentum, the iteration and what the run was set to do.

#include <future>
#include <optional>
#include <stdexcept>
#include <vector>

#include "engine/safetensors.h"
#include "engine/weights.h"

namespace cairn {

// The state after an iteration holds a value that is not finite, and was not saved.
class UnsoundState : public std::runtime_error {
 public:
  UnsoundState(int after, const std::string& tensor)
      : std::runtime_error(tensor + " is not finite"), iteration(after) {}

  int iteration;
};

struct CheckpointFile {
  int iteration = 0;
  fs::path path;
};

// The oldest first.
std::vector<CheckpointFile> list_checkpoints(const fs::path& folder);

// The names of a parameter's moments in a checkpoint.
std::string momentum_name(const Parameter& parameter);
std::string second_moment_name(const Parameter& parameter);

// Flat buffers, as on the device.
struct Snapshot {
  int iteration = 0;
  std::vector<float> weights;
  std::vector<float> momentum;
  std::vector<float> second_moment;  // empty without AdamW
  Metadata metadata;
};

// Writes checkpoints on a thread of its own, one at a time, and keeps the newest.
class CheckpointWriter {
 public:
  CheckpointWriter(fs::path folder, ParameterLayout layout, int keep);

  // Waits for the last write, and gives its buffers to be filled again.
  Snapshot& snapshot();
  // Starts to write them. `first` runs on that thread before.
  void write(std::function<void()> first = {});

  // Both throw what the last write threw: an UnsoundState, or an InputError.
  void wait();
  void poll();

 private:
  void save();

  fs::path folder_;
  ParameterLayout layout_;
  int keep_;
  Snapshot snapshot_;
  std::future<void> writing_;  // last, as its destructor waits for the thread
};

}  // namespace cairn
