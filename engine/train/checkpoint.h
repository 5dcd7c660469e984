#pragma once

// A checkpoint is a model file that also holds the optimiser's state, the iteration and what the run was set to do.

#include <optional>
#include <stdexcept>
#include <vector>

#include "engine/io/safetensors.h"
#include "engine/runtime/weights.h"
#include "engine/train/storage.h"

namespace cairn {

// The state after an iteration holds a value that is not finite, and was not saved.
class NonFiniteState : public std::runtime_error {
 public:
  NonFiniteState(int after, const std::string& tensor)
      : std::runtime_error(tensor + " is not finite"), iteration(after) {}

  int iteration;
};

struct CheckpointFile {
  int iteration = 0;
  fs::path path;
};

// The oldest first.
std::vector<CheckpointFile> list_checkpoints(const fs::path& folder);

// In a checkpoint's metadata: the task's whole config.
constexpr const char* kRunConfigKey = "run";

// The name in a checkpoint of a parameter's share of one of Optimizer::state().
std::string state_name(const std::string& state, const Parameter& parameter);

// Flat buffers, as on the device.
struct Snapshot {
  int iteration = 0;
  std::vector<float> weights;
  std::map<std::string, std::vector<float>> state;
  Metadata metadata;
};

// Writes checkpoints through the background writer, and keeps the newest.
class CheckpointWriter {
 public:
  CheckpointWriter(BackgroundWriter& background, fs::path folder, ParameterLayout layout, int keep);

  // Waits for the last write, and gives the buffers to be filled again.
  Snapshot& snapshot();
  // Posts them. That then fails with an NonFiniteState, if they are not finite.
  void write();

 private:
  void arrange();
  void save() const;

  BackgroundWriter& background_;
  fs::path folder_;
  ParameterLayout layout_;
  int keep_;
  Snapshot snapshot_;
  std::vector<TensorView> tensors_;  // of the snapshot, once it is in the order of files
};

}  // namespace cairn
