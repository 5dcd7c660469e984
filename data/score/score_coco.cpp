#include <array>
#include <bit>
#include <forward_list>
#include <map>
#include <ranges>
#include <tuple>

#include "data/score/matches.h"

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
  explicit CocoScorer(CocoProtocol protocol) : protocol_(std::move(protocol)) {}

  std::vector<std::vector<DetectionVerdict>> judge_classes(const Dataset& dataset,
                                                           std::span<const Detection> detections) const {
    return judge_all(dataset, detections, std::bind_front(&CocoScorer::judge, this));
  }

  ScoreSet score(const Dataset& dataset, std::span<const Detection> detections) const {
    const std::vector<Figures> classes = score_classes(dataset, detections);
    ScoreSet scores{protocol_.kind, protocol_.names};
    for (const std::string_view name : scores.names) {
      const auto figure_of = [&](const Figures& figures) {
        return figures.contains(name) ? figures.at(name) : Figure();
      };
      scores.figures.push_back(mean_figure(classes, figure_of));
      if (name == "AP" && scores.names == kCocoFigures)
        scores.per_class.assign_range(classes | std::views::transform(figure_of));
    }
    return scores;
  }

 private:
  using Figures = std::map<std::string_view, double>;  // those for which there is ground truth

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

  bool takes_part(const Object& object) const { return !protocol_.masks || object.has_mask(); }
  bool counts(const Object& object, int range) const {
    return !object.crowd && is_in_range(object.area, range) && (!protocol_.counts || (object.*protocol_.counts)());
  }

  void judge(const ImageRecord& record, int label, Found found, std::vector<DetectionVerdict>& verdicts) const {
    Size size = record.size;  // where the annotations do not state it, the detections' masks do
    for (const Detection* detection : found) size = size == Size{} && detection->mask ? detection->mask->size : size;
    std::forward_list<Rle> drawn;
    std::vector<Truth> truths;
    for (const Object& object : record.objects) {
      if (object.label != label || !takes_part(object)) continue;
      if (!protocol_.masks) {
        truths.push_back({&object, Region::of(object.box)});
      } else if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) {
        truths.push_back({&object, Region::of(drawn.emplace_front(rasterise(*polygons, size)))});
      } else {
        truths.push_back({&object, Region::of(std::get<Rle>(object.mask))});
      }
    }
    std::vector<Truth*> near;
    for (int rank = 0; rank < std::min<Index>(protocol_.limit, std::ssize(found)); ++rank) {
      const Detection& detection = *found[rank];
      Region region;
      if (!protocol_.masks) region = Region::of(detection.box);
      if (protocol_.masks && detection.mask) {
        region = truths.empty() ? Region{.area = area(*detection.mask)} : Region::of(*detection.mask);
      }
      near.clear();
      for (Truth& truth : truths) {
        truth.iou = protocol_.similarity ? protocol_.similarity(detection, *truth.object)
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
    constexpr std::array kPrecisions{"AP", "APs", "APm", "APl"};
    constexpr std::array kRecalls{"AR", "ARs", "ARm", "ARl"};
    for (int range = 0; range < kRanges; ++range) {
      if (positives[range] == 0) continue;
      double precision = 0;
      double recall = 0;
      for (int threshold = 0; threshold < kThresholds; ++threshold) {
        const PrecisionCurve curve(verdicts, condition(range, threshold), positives[range]);
        const double sampled = curve.sampled(100);
        precision += sampled;
        recall += curve.recall();
        if (range == 0 && threshold == 0)
          std::tie(figures["AP50"], figures["AR50"]) = std::pair(sampled, curve.recall());
        if (range == 0 && threshold == 5)
          std::tie(figures["AP75"], figures["AR75"]) = std::pair(sampled, curve.recall());
      }
      figures[kPrecisions[range]] = precision / kThresholds;
      figures[kRecalls[range]] = recall / kThresholds;
    }
    if (positives[0] == 0) return figures;
    const auto recall_within = [&](int ranks) {
      Index hits = 0;
      for (const DetectionVerdict& verdict : verdicts) {
        if (verdict.rank < ranks) hits += std::popcount(verdict.hits & (condition(1, 0) - 1));
      }
      return 1.0 * hits / (kThresholds * positives[0]);
    };
    figures["AR1"] = recall_within(1);
    figures["AR10"] = recall_within(10);
    figures["AR100"] = figures["AR"];
    return figures;
  }

  CocoProtocol protocol_;
};

}  // namespace

ScoreSet score_as_coco(const Dataset& dataset, std::span<const Detection> detections, const CocoProtocol& protocol) {
  return CocoScorer(protocol).score(dataset, detections);
}

Scores score(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  Scores scores{dataset.classes, {score_as_coco(dataset, detections, {.limit = limit})}};
  if (dataset.is_voc) scores.voc = score_as_voc(dataset, detections);
  for (const ImageRecord& record : dataset.images) {
    scores.images_over_limit += std::ranges::count(record.objects, false, &Object::crowd) > limit;
  }
  return scores;
}

std::vector<std::vector<Match>> match_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  std::vector<std::vector<Match>> classes;
  for (const auto& verdicts : CocoScorer({.limit = limit}).judge_classes(dataset, detections)) {
    std::vector<Match>& matches = classes.emplace_back();
    for (const DetectionVerdict& verdict : verdicts) {
      if ((verdict.hits | verdict.misses) & condition(0, 0)) matches.push_back(verdict.match);
    }
  }
  return classes;
}

}  // namespace cairn
