#pragma once

#include <memory>
#include <string_view>

#include "engine/io/safetensors.h"
#include "engine/runtime/weights.h"
#include "engine/train/run_folder.h"
#include "tools/detection/detector.h"

namespace cairn {

struct ModelChoice {
  fs::path path;
  std::string_view role;  // what the file is to its run, in words; empty where a file was given
};

// A file as it is. A run means its best model if it has one, and otherwise its newest weights.
ModelChoice choose_model_file(const fs::path& file_or_run);

// The folder that would be its run's.
RunFolder run_of_model(const fs::path& file);

// To run it with. Only its run tells a model of 8-bit images from one of release 0.2.0, which reads deep ones darker.
Config read_inference_config(const TensorFile& file, const Settings& settings);

// A saved model on a device of its own.
class SavedModel {
 public:
  SavedModel(const TensorFile& file, Config config, int threads, int card = 0);

  Detector& detector() { return detector_; }

 private:
  std::unique_ptr<Device> device_;
  Blueprint blueprint_;
  Store store_;
  Weights weights_;
  Detector detector_;
};

}  // namespace cairn
