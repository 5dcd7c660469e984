#pragma once

// A checkpoint is a model file that also holds the momentum, the iteration and what the run was set to do.

#include <optional>
#include <stdexcept>
#include <vector>

#include "engine/io/safetensors.h"
#include "engine/runtime/weights.h"
#include "tools/train/storage.h"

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

// Writes checkpoints through the scribe, and keeps the newest.
class CheckpointWriter {
 public:
  CheckpointWriter(Scribe& scribe, fs::path folder, ParameterLayout layout, int keep);

  // Waits for the scribe, and gives the buffers to be filled again.
  Snapshot& snapshot();
  // Posts them. The scribe then fails with an UnsoundState, if they are not finite.
  void write();

 private:
  void arrange();
  void save() const;

  Scribe& scribe_;
  fs::path folder_;
  ParameterLayout layout_;
  int keep_;
  Snapshot snapshot_;
  std::vector<TensorView> tensors_;  // of the snapshot, once it is in the order of files
};

}  // namespace cairn
