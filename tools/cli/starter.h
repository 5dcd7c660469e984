#pragma once

#include <optional>
#include <string>

#include "tools/config/config.h"

namespace cairn {

// What a first config is fitted to.
struct Situation {
  DataOptions data;  // with paths as they are to be written
  const Dataset& train;
  std::vector<std::pair<Polymorphic<Head>, Head::Advice>> heads;  // that the data calls for
  int images = 0;                                                 // that are trained on

  int cards = 0;
  fs::path weights;               // a detector to start from,
  std::optional<Config> trained;  // and its settings

  // What --set gives, which other choices follow.
  std::optional<std::string> backbone;  // its type
  std::optional<std::string> depth;
  std::optional<int> batch;
  std::optional<int> iterations;
  std::optional<double> epochs;
};

// A commented fine-tuning config: a small model and a short schedule for a CPU, and larger ones for GPUs.
std::string starter_yaml(const Situation& situation);

}  // namespace cairn
