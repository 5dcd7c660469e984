#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

struct ScoreOptions {
  int limit = 100;                   // detections that count, for each image and class; AP and AR100 follow it
  bool masks = false;                // score masks even if no detection has one, as for a mask model that found nothing
  std::optional<Skeleton> skeleton;  // the same for keypoints; the data completes it
  bool charts = false;               // and for DensePose
};

// A fraction, or nothing where there is no ground truth.
using Figure = std::optional<double>;

struct CocoScores {
  static constexpr std::array<std::string_view, 12> kNames = {"AP",  "AP50", "AP75",  "APs", "APm", "APl",
                                                              "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"};

  std::array<Figure, kNames.size()> figures;
  std::vector<Figure> per_class;  // AP
};

// By OKS, of the 20 best detections of each image and class.
struct KeypointScores {
  static constexpr std::array<std::string_view, 10> kNames = {"AP", "AP50", "AP75", "APm", "APl",
                                                              "AR", "AR50", "AR75", "ARm", "ARl"};

  std::array<Figure, kNames.size()> figures;
};

// At DensePose's annotated points.
struct ChartScores {
  Figure part_accuracy;  // the points of an object that was not found count as wrong
  Figure uv_error;       // the mean distance in (u, v), where the part is right
};

struct VocScores {
  Figure ap50_07;  // the mean precision at 11 recalls
  Figure ap50_12;  // the area under the curve
};

struct Scores {
  std::vector<std::string> classes;
  CocoScores box;
  std::optional<CocoScores> mask;  // where both the data and the detections have masks
  std::optional<VocScores> voc;    // for VOC data
  int images_over_limit = 0;       // those with more objects than the limit, which cannot all be found
  std::optional<KeypointScores> keypoints;
  std::optional<ChartScores> densepose;
};

Scores score(const Dataset& dataset, std::span<const Detection> detections, const ScoreOptions& options = {});

// A detection as box AP50 judges it.
struct Match {
  const Detection* detection = nullptr;
  const Object* object = nullptr;  // that it found; none for a false detection
};

// Each class's matches, best first. Detections that AP50 ignores, as on a crowd, are left out.
std::vector<std::vector<Match>> match_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit);

// {"box": S, "mask": S, "keypoints": {...}, "densepose": {...}, "voc": {...}}, for those that apply.
// S holds the figures, and "per_class" by name.
nlohmann::ordered_json to_json(const Scores& scores);

// Lines for a terminal, in percent.
std::string to_table(const Scores& scores);

}  // namespace cairn
