#pragma once

// What the protocols behind score() share.

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "data/score/score.h"
#include "engine/graph/portable.h"

namespace cairn {

// A bit for each condition under which a protocol judges, such as a threshold of IoU.
using Conditions = std::uint64_t;

// What became of a detection. Where it neither hits nor misses, it is ignored.
struct DetectionVerdict {
  double score = 0;
  int label = 0;
  int rank = 0;  // by score, within its image and class
  Conditions hits = 0;
  Conditions misses = 0;
  Match match;  // under the first condition
};

// A box, or a mask with the box around it.
struct Region {
  static Region of(const Rect& box) {
    const auto [x, y, width, height] = to_xywh(box);
    return {box, width * height, nullptr};
  }
  static Region of(const Rle& mask) { return {bounding_box(mask), cairn::area(mask), &mask}; }

  Rect box;
  double area = 0;
  const Rle* mask = nullptr;
};

// Against a crowd, this is the share of the detection that lies inside.
inline double overlap(const Region& found, const Region& truth, bool crowd) {
  double shared = shared_area(found.box, truth.box);
  if (shared > 0 && found.mask) shared = shared_area(*found.mask, *truth.mask);
  return shared > 0 ? shared / (crowd ? found.area : found.area + truth.area - shared) : 0;
}

using Found = std::span<const Detection* const>;
using Judge =
    std::function<void(const ImageRecord& image, int label, Found found, std::vector<DetectionVerdict>& verdicts)>;

// Has the judge append its verdicts on each image's detections of one class, best first.
// Returns each class's verdicts, best first. Like pycocotools, it breaks ties by image id and then by given order.
std::vector<std::vector<DetectionVerdict>> judge_all(const Dataset& dataset, std::span<const Detection> detections,
                                                     const Judge& judge);

// The precision at each hit, raised to the best at any later one.
class PrecisionCurve {
 public:
  PrecisionCurve(const std::vector<DetectionVerdict>& verdicts, Conditions which, Index positives);

  double recall() const { return 1.0 * precisions_.size() / positives_; }
  double area() const;
  // The mean over the recalls 0, 1 / steps, ..., 1.
  double sampled(int steps) const;

 private:
  std::vector<double> precisions_;
  Index positives_;
};

// Over the classes that have ground truth.
template <class Row, class Select>
Figure mean_figure(const std::vector<Row>& classes, const Select& select) {
  double sum = 0;
  int count = 0;
  for (const Row& row : classes) {
    const Figure figure = std::invoke(select, row);
    sum += figure.value_or(0);
    count += figure.has_value();
  }
  return count > 0 ? Figure(sum / count) : std::nullopt;
}

VocScores score_as_voc(const Dataset& dataset, std::span<const Detection> detections);

}  // namespace cairn
