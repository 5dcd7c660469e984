#pragma once

#include <memory>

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

}  // namespace cairn
