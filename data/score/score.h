#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "data/dataset.h"
#include "data/detection.h"

namespace cairn {

// A fraction, or nothing where there is no ground truth.
using Figure = std::optional<double>;

inline const std::vector<std::string_view> kCocoFigures{"AP",  "AP50", "AP75",  "APs", "APm", "APl",
                                                        "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"};

// The figures of one kind of result, such as "box".
struct ScoreSet {
  std::string_view kind;
  std::vector<std::string_view> names;
  std::vector<Figure> figures;    // one for each name
  std::vector<Figure> per_class;  // AP, where the names are kCocoFigures
};

// COCO's protocol, and what a kind of result changes in it.
struct CocoProtocol {
  std::string_view kind = "box";
  int limit = 100;  // detections that count, for each image and class; AP and AR100 follow it
  std::vector<std::string_view> names = kCocoFigures;  // among those, AR, AR50 and AR75
  bool masks = false;                                  // they are compared, and objects without one are left out
  std::function<double(const Detection&, const Object&)> similarity;  // in place of IoU
  bool (Object::*counts)() const = nullptr;                           // other objects may be found or missed
};

ScoreSet score_as_coco(const Dataset& dataset, std::span<const Detection> detections, const CocoProtocol& protocol);

struct VocScores {
  Figure ap50_07;  // the mean precision at 11 recalls
  Figure ap50_12;  // the area under the curve
};

struct Scores {
  std::vector<std::string> classes;
  std::vector<ScoreSet> sets;    // the boxes', and then any heads'
  std::optional<VocScores> voc;  // for VOC data
  int images_over_limit = 0;     // those with more objects than the limit, which cannot all be found
};

// Of the boxes alone.
Scores score(const Dataset& dataset, std::span<const Detection> detections, int limit = 100);

// A detection as box AP50 judges it.
struct Match {
  const Detection* detection = nullptr;
  const Object* object = nullptr;  // that it found; none for a false detection
};

// Each class's matches, best first. Detections that AP50 ignores, as on a crowd, are left out.
std::vector<std::vector<Match>> match_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit);

// {"box": {"AP": ..., "per_class": {...}}, ..., "voc": {...}}
nlohmann::ordered_json to_json(const Scores& scores);

// Lines for a terminal, in percent.
std::string to_table(const Scores& scores);

}  // namespace cairn
