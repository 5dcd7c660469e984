#include <tuple>

#include "data/score/matches.h"

namespace cairn {
namespace {

// Unlike COCO, VOC looks only at the object that a detection overlaps most, whether or not that is free.
void judge_as_voc(const ImageRecord& record, int label, Found found, std::vector<DetectionVerdict>& verdicts) {
  std::vector<bool> taken(record.objects.size());
  for (const Detection* detection : found) {
    const Region region = Region::of(detection->box);
    Index best = -1;
    double best_iou = 0;
    for (Index i = 0; i < std::ssize(record.objects); ++i) {
      const Object& object = record.objects[i];
      const double iou = object.label == label ? overlap(region, {object.box, object.area}, false) : 0;
      if (iou > best_iou) std::tie(best, best_iou) = std::pair(i, iou);
    }
    if (best_iou < 0.5) best = -1;  // the devkit matches at exactly 0.5, where its Python ports do not
    if (best >= 0 && record.objects[best].difficult) continue;
    const bool hit = best >= 0 && !taken[best];
    if (hit) taken[best] = true;
    verdicts.push_back({.score = detection->score, .label = label, .hits = hit, .misses = !hit});
  }
}

}  // namespace

VocScores score_as_voc(const Dataset& dataset, std::span<const Detection> detections) {
  std::vector<Index> positives(dataset.classes.size());
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) positives[object.label] += !object.difficult;
  }
  const auto verdicts = judge_all(dataset, detections, judge_as_voc);
  std::vector<VocScores> classes;
  for (std::size_t label = 0; label < positives.size(); ++label) {
    if (positives[label] == 0) continue;
    const PrecisionCurve curve(verdicts[label], 1, positives[label]);
    classes.push_back({curve.sampled(10), curve.area()});
  }
  return {mean_figure(classes, &VocScores::ap50_07), mean_figure(classes, &VocScores::ap50_12)};
}

}  // namespace cairn
