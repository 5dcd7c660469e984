#include <bit>
#include <forward_list>
#include <tuple>

#include "data/keypoints.h"
#include "data/score/matches.h"
#include "engine/io/error.h"

namespace cairn {
namespace {

constexpr int kThresholds = 10;  // of IoU: 0.5, 0.55, ..., 0.95
constexpr int kRanges = 4;       // of area: all, small, medium, large

// It rounds as NumPy's linspace does, which decides exact ties.
double iou_threshold(int i) { return i == kThresholds - 1 ? 0.95 : i * ((0.95 - 0.5) / (kThresholds - 1)) + 0.5; }

bool is_in_range(double area, int range) {
  constexpr double kBounds[kRanges][2] = {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
  return area >= kBounds[range][0] && area <= kBounds[range][1];
}

// One bit for each pair of area range and threshold.
Conditions condition(int range, int threshold) { return Conditions{1} << (range * kThresholds + threshold); }

class CocoScorer {
 public:
  enum class Kind { box, mask, keypoints };

  CocoScorer(Kind kind, int limit, std::span<const double> sigmas = {}) : kind_(kind), limit_(limit), sigmas_(sigmas) {}

  std::vector<std::vector<DetectionVerdict>> judge_classes(const Dataset& dataset,
                                                           std::span<const Detection> detections) const {
    return judge_all(dataset, detections, std::bind_front(&CocoScorer::judge, this));
  }

  CocoScores score(const Dataset& dataset, std::span<const Detection> detections) const {
    const std::vector<Figures> classes = score_classes(dataset, detections);
    CocoScores scores;
    for (std::size_t i = 0; i < scores.figures.size(); ++i) scores.figures[i] = mean_of(classes, i);
    for (const Figures& figures : classes) scores.per_class.push_back(figures[0]);
    return scores;
  }

  KeypointScores score_keypoints(const Dataset& dataset, std::span<const Detection> detections) const {
    const std::vector<Figures> classes = score_classes(dataset, detections);
    constexpr std::array kPlaces{0, 1, 2, 4, 5, 8, 12, 13, 10, 11};  // among the Figures
    KeypointScores scores;
    std::ranges::transform(kPlaces, scores.figures.begin(), [&](int place) { return mean_of(classes, place); });
    return scores;
  }

 private:
  using Figures = std::array<Figure, CocoScores::kNames.size() + 2>;  // and then AR50 and AR75

  static Figure mean_of(const std::vector<Figures>& classes, std::size_t place) {
    return mean_figure(classes, [&](const Figures& figures) { return figures[place]; });
  }

  std::vector<Figures> score_classes(const Dataset& dataset, std::span<const Detection> detections) const {
    std::vector<std::array<Index, kRanges>> positives(dataset.classes.size());
    for (const ImageRecord& record : dataset.images) {
      for (const Object& object : record.objects) {
        for (int range = 0; range < kRanges; ++range) {
          positives[object.label][range] += takes_part(object) && counts(object, range);
        }
      }
    }
    const auto verdicts = judge_classes(dataset, detections);
    std::vector<Figures> classes(dataset.classes.size());
#pragma omp parallel for schedule(dynamic)
    for (std::size_t i = 0; i < classes.size(); ++i) classes[i] = class_figures(verdicts[i], positives[i]);
    return classes;
  }

  struct Truth {
    const Object* object;
    Region region;
    Conditions taken = 0;
    double iou = 0;  // with the detection at hand
  };

  bool takes_part(const Object& object) const { return kind_ != Kind::mask || object.has_mask(); }
  bool counts(const Object& object, int range) const {
    return !object.crowd && is_in_range(object.area, range) && (kind_ != Kind::keypoints || object.has_keypoints());
  }

  void judge(const ImageRecord& record, int label, Found found, std::vector<DetectionVerdict>& verdicts) const {
    Size size = record.size;  // where the annotations do not state it, the detections' masks do
    for (const Detection* detection : found) size = size == Size{} && detection->mask ? detection->mask->size : size;
    std::forward_list<Rle> drawn;
    std::vector<Truth> truths;
    for (const Object& object : record.objects) {
      if (object.label != label || !takes_part(object)) continue;
      if (kind_ != Kind::mask) {
        truths.push_back({&object, Region::of(object.box)});
      } else if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) {
        truths.push_back({&object, Region::of(drawn.emplace_front(rasterise(*polygons, size)))});
      } else {
        truths.push_back({&object, Region::of(std::get<Rle>(object.mask))});
      }
    }
    std::vector<Truth*> near;
    for (int rank = 0; rank < std::min<Index>(limit_, std::ssize(found)); ++rank) {
      const Detection& detection = *found[rank];
      Region region;
      if (kind_ != Kind::mask) region = Region::of(detection.box);
      if (kind_ == Kind::mask && detection.mask) {
        region = truths.empty() ? Region{.area = area(*detection.mask)} : Region::of(*detection.mask);
      }
      near.clear();
      for (Truth& truth : truths) {
        truth.iou = kind_ == Kind::keypoints ? keypoint_similarity(detection.keypoints, *truth.object, sigmas_)
                                             : overlap(region, truth.region, truth.object->crowd);
        if (truth.iou >= iou_threshold(0)) near.push_back(&truth);
      }
      match(near, region.area,
            verdicts.emplace_back(DetectionVerdict{detection.score, label, rank, 0, 0, {&detection}}));
    }
  }

  // A detection takes the free object that it overlaps most, and one that counts before one that does not.
  void match(const std::vector<Truth*>& near, double area, DetectionVerdict& verdict) const {
    for (int range = 0; range < kRanges; ++range) {
      if (is_in_range(area, range)) verdict.misses |= condition(range + 1, 0) - condition(range, 0);
      const auto merit = [&](const Truth* truth) { return std::pair(counts(*truth->object, range), truth->iou); };
      for (int threshold = 0; threshold < kThresholds && !near.empty(); ++threshold) {
        const Conditions which = condition(range, threshold);
        Truth* best = nullptr;
        for (Truth* truth : near) {
          if ((truth->taken & which) || truth->iou < iou_threshold(threshold)) continue;
          if (!best || merit(truth) >= merit(best)) best = truth;
        }
        if (best && !best->object->crowd) best->taken |= which;
        if (best && counts(*best->object, range)) verdict.hits |= which;
        if (best && which == condition(0, 0)) verdict.match.object = best->object;
        if (best) verdict.misses &= ~which;
      }
    }
  }

  static Figures class_figures(const std::vector<DetectionVerdict>& verdicts,
                               const std::array<Index, kRanges>& positives) {
    Figures figures;
    auto& [ap, ap50, ap75, ap_small, ap_medium, ap_large, ar1, ar10, ar, ar_small, ar_medium, ar_large, ar50, ar75] =
        figures;
    const std::array precisions = {&ap, &ap_small, &ap_medium, &ap_large};
    const std::array recalls = {&ar, &ar_small, &ar_medium, &ar_large};
    for (int range = 0; range < kRanges; ++range) {
      if (positives[range] == 0) continue;
      double precision = 0;
      double recall = 0;
      for (int threshold = 0; threshold < kThresholds; ++threshold) {
        const PrecisionCurve curve(verdicts, condition(range, threshold), positives[range]);
        const double sampled = curve.sampled(100);
        precision += sampled;
        recall += curve.recall();
        if (range == 0 && threshold == 0) std::tie(ap50, ar50) = std::pair(sampled, curve.recall());
        if (range == 0 && threshold == 5) std::tie(ap75, ar75) = std::pair(sampled, curve.recall());
      }
      *precisions[range] = precision / kThresholds;
      *recalls[range] = recall / kThresholds;
    }
    if (positives[0] == 0) return figures;
    const auto recall_within = [&](int ranks) {
      Index hits = 0;
      for (const DetectionVerdict& verdict : verdicts) {
        if (verdict.rank < ranks) hits += std::popcount(verdict.hits & (condition(1, 0) - 1));
      }
      return 1.0 * hits / (kThresholds * positives[0]);
    };
    ar1 = recall_within(1);
    ar10 = recall_within(10);
    return figures;
  }

  Kind kind_;
  int limit_;
  std::span<const double> sigmas_;
};

}  // namespace

CocoScores score_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  return CocoScorer(CocoScorer::Kind::box, limit).score(dataset, detections);
}

CocoScores score_masks(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  return CocoScorer(CocoScorer::Kind::mask, limit).score(dataset, detections);
}

KeypointScores score_keypoints(const Dataset& dataset, std::span<const Detection> detections, const Skeleton& given) {
  const std::vector<double> sigmas = complete_skeleton(given, dataset).sigmas;
  for (const Detection& detection : detections) {
    if (detection.keypoints.empty() || detection.keypoints.size() == sigmas.size()) continue;
    reject("a detection has {} keypoints, but the ground truth has {}", detection.keypoints.size(), sigmas.size());
  }
  return CocoScorer(CocoScorer::Kind::keypoints, 20, sigmas).score_keypoints(dataset, detections);
}

std::vector<std::vector<Match>> match_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  std::vector<std::vector<Match>> classes;
  for (const auto& verdicts : CocoScorer(CocoScorer::Kind::box, limit).judge_classes(dataset, detections)) {
    std::vector<Match>& matches = classes.emplace_back();
    for (const DetectionVerdict& verdict : verdicts) {
      if ((verdict.hits | verdict.misses) & condition(0, 0)) matches.push_back(verdict.match);
    }
  }
  return classes;
}

}  // namespace cairn
