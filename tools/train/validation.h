#pragma once

#include <optional>

#include "engine/runtime/collective.h"
#include "tools/detection/detector.h"
#include "tools/train/memory.h"
#include "tools/train/runner.h"

namespace cairn {

struct Validation {
  std::optional<double> loss;
  Scores scores;  // on the first rank
  std::vector<Detection> detections;
  Damages damages;                         // that any rank found
  std::optional<FaultNoticed> unreadable;  // then there is nothing else
};

// Scores the weights in training's own memory. The ranks take turns with the images.
class Validator {
 public:
  Validator(const Job& job, Store& store, Collective& collective, Runner& runner);

  // Nothing if a rank was asked to stop meanwhile.
  std::optional<Validation> run(int iteration);

 private:
  struct Share;

  Share examine_share(int iteration, Validation& validation);
  Scores score_without(const Damages& damages, int iteration, const std::vector<Detection>& detections) const;
  double sum_losses(int iteration, const std::vector<int>& share);
  std::vector<Detection> detect(int iteration, const std::vector<int>& share);

  const Job& job_;
  Collective& collective_;
  Runner& runner_;
  ProgramCache losses_;
  Detector detector_;
};

}  // namespace cairn
