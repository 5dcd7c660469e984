#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tools/config/config.h"

namespace cairn {

struct ShortTraining {
  std::vector<std::map<std::string, double>> steps;  // each one's losses, "total" and "grad_norm"
  std::vector<double> scores;                        // of the detections in one image afterwards
  std::uint64_t hash = 0;                            // of the last weights, and of the detections
};

// Trains a tiny Cascade Mask R-CNN for a few steps, as `cairn train` would, on what write_sample_data() put in `data`.
// On a GPU they are run directly, captured, and replayed. `threads` are those that the device was opened with. Throws
// where a step has a fault.
ShortTraining train_briefly(std::unique_ptr<Device> device, Precision precision, const fs::path& data, int threads);

// Where two devices' results differ by more than their rounding explains.
std::vector<std::string> disagreements(const ShortTraining& found, const ShortTraining& expected, Precision precision);

}  // namespace cairn
