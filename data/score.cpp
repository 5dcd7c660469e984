#include "data/score.h"

#include <bit>
#include <forward_list>
#include <functional>
#include <numeric>
#include <tuple>

#include "data/densepose.h"
#include "data/keypoints.h"
#include "engine/error.h"
#include "engine/portable.h"

namespace cairn {
namespace {

constexpr int kThresholds = 10;  // of IoU: 0.5, 0.55, ..., 0.95
constexpr int kRanges = 4;       // of area: all, small, medium, large

// These round as NumPy's linspace does, which decides exact ties.
double iou_threshold(int i) { return i == kThresholds - 1 ? 0.95 : i * ((0.95 - 0.5) / (kThresholds - 1)) + 0.5; }
double recall_level(int i, int steps) { return i * (1.0 / steps); }

bool is_in_range(double area, int range) {
  constexpr double kBounds[kRanges][2] = {{0, 1e10}, {0, 32 * 32}, {32 * 32, 96 * 96}, {96 * 96, 1e10}};
  return area >= kBounds[range][0] && area <= kBounds[range][1];
}

// One bit for each pair of area range and threshold.
using Settings = std::uint64_t;
Settings setting(int range, int threshold) { return Settings{1} << (range * kThresholds + threshold); }

// What became of a detection. Where it neither hits nor misses, it is ignored.
struct Verdict {
  double score = 0;
  int label = 0;
  int rank = 0;  // by score, within its image and class
  Settings hits = 0;
  Settings misses = 0;
  Match match;  // at the first setting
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
double overlap(const Region& found, const Region& truth, bool crowd) {
  double shared = shared_area(found.box, truth.box);
  if (shared > 0 && found.mask) shared = shared_area(*found.mask, *truth.mask);
  return shared > 0 ? shared / (crowd ? found.area : found.area + truth.area - shared) : 0;
}

// The precision at each hit, raised to the best at any later one.
class PrecisionCurve {
 public:
  PrecisionCurve(const std::vector<Verdict>& verdicts, Settings which, Index positives) : positives_(positives) {
    Index counted = 0;
    for (const Verdict& verdict : verdicts) {
      counted += ((verdict.hits | verdict.misses) & which) != 0;
      if (verdict.hits & which) precisions_.push_back((precisions_.size() + 1.0) / counted);
    }
    for (Index i = std::ssize(precisions_) - 1; i > 0; --i) {
      precisions_[i - 1] = std::max(precisions_[i - 1], precisions_[i]);
    }
  }

  double recall() const { return 1.0 * precisions_.size() / positives_; }
  double area() const { return std::accumulate(precisions_.begin(), precisions_.end(), 0.0) / positives_; }

  // The mean over the recalls 0, 1 / steps, ..., 1.
  double sampled(int steps) const {
    double sum = 0;
    std::size_t hit = 0;
    for (int i = 0; i <= steps; ++i) {
      while (hit < precisions_.size() && (hit + 1.0) / positives_ < recall_level(i, steps)) ++hit;
      if (hit < precisions_.size()) sum += precisions_[hit];
    }
    return sum / (steps + 1);
  }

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

using Found = std::span<const Detection* const>;

// Has judge(image, label, found, verdicts) append its verdicts on each image's detections of one class, best first.
// Returns each class's verdicts, best first. Like pycocotools, it breaks ties by image id and then by given order.
template <class Judge>
std::vector<std::vector<Verdict>> judge_all(const Dataset& dataset, std::span<const Detection> detections,
                                            const Judge& judge) {
  const Index images = std::ssize(dataset.images);
  std::vector<std::vector<const Detection*>> found(images);
  for (const Detection& detection : detections) found.at(detection.image).push_back(&detection);
  std::vector<std::vector<Verdict>> by_image(images);
#pragma omp parallel for schedule(dynamic, 8)
  for (Index image = 0; image < images; ++image) {
    auto& all = found[image];
    std::ranges::sort(all, {}, [](const Detection* one) { return std::tuple(one->label, -one->score, one); });
    by_image[image].reserve(all.size());
    for (auto first = all.begin(); first != all.end();) {
      const int label = (*first)->label;
      const auto last = std::find_if(first, all.end(), [&](const Detection* one) { return one->label != label; });
      judge(dataset.images[image], label, Found(first, last), by_image[image]);
      first = last;
    }
  }

  std::vector<int> order(images);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int a, int b) { return dataset.images[a].id < dataset.images[b].id; });
  std::vector<std::vector<Verdict>> by_class(dataset.classes.size());
  for (const int image : order) {
    for (const Verdict& verdict : by_image[image]) by_class.at(verdict.label).push_back(verdict);
  }
#pragma omp parallel for schedule(dynamic)
  for (auto& verdicts : by_class) std::ranges::stable_sort(verdicts, std::greater(), &Verdict::score);
  return by_class;
}

class CocoScorer {
 public:
  enum class Kind { box, mask, keypoints };

  CocoScorer(Kind kind, int limit, std::span<const double> sigmas = {}) : kind_(kind), limit_(limit), sigmas_(sigmas) {}

  std::vector<std::vector<Verdict>> judge_classes(const Dataset& dataset, std::span<const Detection> detections) const {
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
    Settings taken = 0;
    double iou = 0;  // with the detection at hand
  };

  bool takes_part(const Object& object) const { return kind_ != Kind::mask || object.has_mask(); }
  bool counts(const Object& object, int range) const {
    return !object.crowd && is_in_range(object.area, range) && (kind_ != Kind::keypoints || object.has_keypoints());
  }

  void judge(const ImageRecord& record, int label, Found found, std::vector<Verdict>& verdicts) const {
    std::forward_list<Rle> drawn;
    std::vector<Truth> truths;
    for (const Object& object : record.objects) {
      if (object.label != label || !takes_part(object)) continue;
      if (kind_ != Kind::mask) {
        truths.push_back({&object, Region::of(object.box)});
      } else if (const auto* polygons = std::get_if<std::vector<Polygon>>(&object.mask)) {
        truths.push_back({&object, Region::of(drawn.emplace_front(rasterise(*polygons, record.size)))});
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
      match(near, region.area, verdicts.emplace_back(Verdict{detection.score, label, rank, 0, 0, {&detection}}));
    }
  }

  // A detection takes the free object that it overlaps most, and one that counts before one that does not.
  void match(const std::vector<Truth*>& near, double area, Verdict& verdict) const {
    for (int range = 0; range < kRanges; ++range) {
      if (is_in_range(area, range)) verdict.misses |= setting(range + 1, 0) - setting(range, 0);
      const auto merit = [&](const Truth* truth) { return std::pair(counts(*truth->object, range), truth->iou); };
      for (int threshold = 0; threshold < kThresholds && !near.empty(); ++threshold) {
        const Settings which = setting(range, threshold);
        Truth* best = nullptr;
        for (Truth* truth : near) {
          if ((truth->taken & which) || truth->iou < iou_threshold(threshold)) continue;
          if (!best || merit(truth) >= merit(best)) best = truth;
        }
        if (best && !best->object->crowd) best->taken |= which;
        if (best && counts(*best->object, range)) verdict.hits |= which;
        if (best && which == setting(0, 0)) verdict.match.object = best->object;
        if (best) verdict.misses &= ~which;
      }
    }
  }

  static Figures class_figures(const std::vector<Verdict>& verdicts, const std::array<Index, kRanges>& positives) {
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
        const PrecisionCurve curve(verdicts, setting(range, threshold), positives[range]);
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
      for (const Verdict& verdict : verdicts) {
        if (verdict.rank < ranks) hits += std::popcount(verdict.hits & (setting(1, 0) - 1));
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

KeypointScores score_by_oks(const Dataset& dataset, std::span<const Detection> detections, const Skeleton& given) {
  const std::vector<double> sigmas = complete_skeleton(given, dataset).sigmas;
  for (const Detection& detection : detections) {
    if (detection.keypoints.empty() || detection.keypoints.size() == sigmas.size()) continue;
    reject("a detection has {} keypoints, but the ground truth has {}", detection.keypoints.size(), sigmas.size());
  }
  return CocoScorer(CocoScorer::Kind::keypoints, 20, sigmas).score_keypoints(dataset, detections);
}

// Unlike COCO, VOC looks only at the object that a detection overlaps most, whether or not that is free.
void judge_as_voc(const ImageRecord& record, int label, Found found, std::vector<Verdict>& verdicts) {
  std::vector<bool> taken(record.objects.size());
  for (const Detection* detection : found) {
    const Region region = Region::of(detection->box);
    Index best = -1;
    double best_iou = 0.5;
    for (Index i = 0; i < std::ssize(record.objects); ++i) {
      const Object& object = record.objects[i];
      const double iou = object.label == label ? overlap(region, {object.box, object.area}, false) : 0;
      if (iou > best_iou) std::tie(best, best_iou) = std::pair(i, iou);
    }
    if (best >= 0 && record.objects[best].difficult) continue;
    const bool hit = best >= 0 && !taken[best];
    if (hit) taken[best] = true;
    verdicts.push_back({.score = detection->score, .label = label, .hits = hit, .misses = !hit});
  }
}

VocScores score_as_voc(const Dataset& dataset, std::span<const Detection> detections) {
  std::vector<Index> positives(dataset.classes.size());
  for (const ImageRecord& record : dataset.images) {
    for (const Object& object : record.objects) positives[object.label] += !object.difficult;
  }
  const auto verdicts = judge_all(dataset, detections, judge_as_voc);
  std::vector<VocScores> classes;
  for (std::size_t label = 0; label < positives.size(); ++label) {
    if (positives[label] == 0) continue;
    const PrecisionCurve curve(verdicts[label], setting(0, 0), positives[label]);
    classes.push_back({curve.sampled(10), curve.area()});
  }
  return {mean_figure(classes, &VocScores::ap50_07), mean_figure(classes, &VocScores::ap50_12)};
}

}  // namespace

Scores score(const Dataset& dataset, std::span<const Detection> detections, const ScoreOptions& options) {
  Scores scores{dataset.classes, CocoScorer(CocoScorer::Kind::box, options.limit).score(dataset, detections)};
  const auto has_mask = [](const Detection& detection) { return detection.mask.has_value(); };
  if (dataset.has_masks && (options.masks || std::ranges::any_of(detections, has_mask))) {
    scores.mask = CocoScorer(CocoScorer::Kind::mask, options.limit).score(dataset, detections);
  }
  const auto has_keypoints = [](const Detection& detection) { return !detection.keypoints.empty(); };
  if (dataset.has_keypoints && (options.skeleton || std::ranges::any_of(detections, has_keypoints))) {
    scores.keypoints = score_by_oks(dataset, detections, options.skeleton.value_or(Skeleton()));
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

std::vector<std::vector<Match>> match_boxes(const Dataset& dataset, std::span<const Detection> detections, int limit) {
  std::vector<std::vector<Match>> classes;
  for (const auto& verdicts : CocoScorer(CocoScorer::Kind::box, limit).judge_classes(dataset, detections)) {
    std::vector<Match>& matches = classes.emplace_back();
    for (const Verdict& verdict : verdicts) {
      if ((verdict.hits | verdict.misses) & setting(0, 0)) matches.push_back(verdict.match);
    }
  }
  return classes;
}

}  // namespace cairn
