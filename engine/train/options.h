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

// What becomes of a change to a key, once a run has a checkpoint.
enum class OnResume {
  harmless,  // the run ends with the same weights and scores
  applied,   // it takes effect from the next iteration on
  rescored,  // likewise, and earlier scores no longer compare, so the best model is scored again
  refused,
  misread,  // refused, and by fine-tuning too: the weights would fit, and be given other numbers than they learnt on
};

}  // namespace cairn
