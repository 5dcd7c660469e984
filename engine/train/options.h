#pragma once

// The settings that the trainer obeys itself. Its messages name them by their keys in docs/configuration.md.

#include <optional>
#include <string>

namespace cairn {

struct ValidateOptions {
  std::optional<int> every;
  std::string metric;  // a dotted path into the scores, to a fraction of which more is better
  std::optional<int> patience;
};

struct CheckpointOptions {
  std::optional<int> every;  // iterations; unset for every 10 minutes
  int keep = 3;
};

struct WatchdogOptions {
  double seconds = 300;
  int restarts = 3;
};

struct Difference {
  std::string key;
  std::string before;  // both as YAML values
  std::string after;
};

}  // namespace cairn
