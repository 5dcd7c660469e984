#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "engine/train/timing.h"

namespace cairn {

// What a device reaches in a large matrix product and in a large sum.
struct DeviceLimits {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

// Where the time of some iterations went.
class Profile {
 public:
  explicit Profile(std::vector<NodeLabel> labels);

  void add(int iteration, const std::vector<NodeCost>& nodes, double data_seconds);

  // Means for an iteration: by op, then by node, the slowest first. Rates are also given as shares of any limits.
  std::string table(std::size_t most_nodes, const std::optional<DeviceLimits>& limits = {}) const;
  nlohmann::ordered_json nodes() const;
  // The last iterations, in the JSON trace format that Perfetto opens.
  std::string trace() const;

 private:
  struct Step {
    int iteration;
    double data_seconds;
    std::vector<NodeCost> nodes;
  };

  std::vector<NodeLabel> labels_;
  std::vector<NodeCost> sums_;  // by label
  int iterations_ = 0;
  std::deque<Step> recent_;
};

}  // namespace cairn
