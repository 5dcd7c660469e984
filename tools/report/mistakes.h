#pragma once

// What a model gets right and wrong, with boxes matched as AP50 matches them.

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

// The detections whose score is at least percent / 100.
struct Tally {
  int percent = 0;
  int found = 0;
  int wrong = 0;

  bool operator==(const Tally&) const = default;
};

struct Tradeoff {
  int objects = 0;
  std::vector<Tally> tallies;      // wherever they change, from the highest threshold
  std::optional<Tally> suggested;  // in the middle of the thresholds with the best F1; unset if nothing is found
};

struct ImageOutcome {
  std::vector<const Detection*> found;
  std::vector<const Detection*> wrong;
  std::vector<const Object*> missed;
};

// It points into the data set and the detections.
struct Mistakes {
  static constexpr int kBackground = -1;

  std::vector<Tradeoff> classes;
  Tradeoff overall;
  int percent = 0;  // the threshold of what follows: the overall suggestion, or else 50
  std::vector<ImageOutcome> images;
  std::map<std::pair<int, int>, int> confusion;  // by true and predicted label
};

Mistakes find_mistakes(const Dataset& dataset, std::span<const Detection> detections, int limit);

}  // namespace cairn
