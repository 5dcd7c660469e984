#pragma once

// Noticing that training has slowed down, and naming what did.

#include <optional>
#include <string>
#include <vector>

#include "tools/train/timing.h"

namespace cairn {

// Compares windows of iterations with the fastest so far, node by node. A node may take longer by as much as its work
// has grown, so larger images and more foreground RoIs raise no alarm.
class DriftDetector {
 public:
  static constexpr int kWindow = 25;      // timed iterations
  static constexpr int kSlowWindows = 4;  // in a row
  static constexpr double kTolerance = 0.18;

  explicit DriftDetector(std::vector<NodeLabel> labels);

  // `data` is the wait for images. Returns what grew, each time that enough windows in a row were slow.
  std::optional<std::string> add(const std::vector<NodeCost>& nodes, double data);

 private:
  // Sums by label, and last for the data.
  struct Window {
    std::vector<double> seconds;
    std::vector<double> work;
  };

  std::optional<std::string> judge();

  std::vector<NodeLabel> labels_;
  int iterations_ = 0;
  int slow_windows_ = 0;
  Window current_;
  Window usual_;
};

// Names a rank whose own time, for the work that it had, stays above that of the others.
class StragglerDetector {
 public:
  struct Effort {
    double seconds = 0;  // without the wait for other ranks
    double work = 0;
  };

  std::optional<std::string> add(const std::vector<Effort>& ranks);

 private:
  std::vector<Effort> sums_;
  int iterations_ = 0;
  int slow_windows_ = 0;
  std::size_t slowest_ = 0;
};

// This process's and the host's memory, for a warning.
std::string describe_host_memory();

}  // namespace cairn
