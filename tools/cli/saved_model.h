#pragma once

// What the commands that run a saved model share.

#include <memory>
#include <vector>

#include "engine/safetensors.h"
#include "engine/weights.h"
#include "tools/model/detector.h"

namespace cairn {

// A file as it is, or a run's model.safetensors.
fs::path model_path(const fs::path& file_or_run);

// A saved model on a device of its own.
class SavedModel {
 public:
  SavedModel(const TensorFile& file, Config config, int threads, int card = 0);

  Detector& detector() { return detector_; }

 private:
  std::unique_ptr<Device> device_;
  Blueprint<InferencePorts> blueprint_;
  Store store_;
  Weights weights_;
  Detector detector_;
};

// Refuses an output that is a folder, one of the inputs, or a file in an input that is a folder.
void protect_inputs(const std::vector<fs::path>& outputs, const std::vector<fs::path>& inputs);

// On a terminal only.
void show_progress(int done, std::size_t total);

}  // namespace cairn
