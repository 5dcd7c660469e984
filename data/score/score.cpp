#include "data/score/score.h"

#include "data/image/iuv.h"
#include "data/score/matches.h"

namespace cairn {

Scores score(const Dataset& dataset, std::span<const Detection> detections, const ScoreOptions& options) {
  Scores scores{dataset.classes, score_boxes(dataset, detections, options.limit)};
  const auto has_mask = [](const Detection& detection) { return detection.mask.has_value(); };
  if (dataset.has_masks && (options.masks || std::ranges::any_of(detections, has_mask))) {
    scores.mask = score_masks(dataset, detections, options.limit);
  }
  const auto has_keypoints = [](const Detection& detection) { return !detection.keypoints.empty(); };
  if (dataset.has_keypoints && (options.skeleton || std::ranges::any_of(detections, has_keypoints))) {
    scores.keypoints = score_keypoints(dataset, detections, options.skeleton.value_or(Skeleton()));
  }
  const auto has_iuv = [](const Detection& detection) { return !detection.iuv.empty(); };
  if (dataset.has_charts && (options.charts || std::ranges::any_of(detections, has_iuv))) {
    scores.densepose = score_charts(dataset, detections, options.limit);
  }
  if (dataset.is_voc) scores.voc = score_as_voc(dataset, detections);
  for (const ImageRecord& record : dataset.images) {
    scores.images_over_limit += std::ranges::count(record.objects, false, &Object::crowd) > options.limit;
  }
  return scores;
}

}  // namespace cairn
