#include "data/score/matches.h"

#include <numeric>
#include <tuple>

namespace cairn {

std::vector<std::vector<DetectionVerdict>> judge_all(const Dataset& dataset, std::span<const Detection> detections,
                                                     const Judge& judge) {
  const Index images = std::ssize(dataset.images);
  std::vector<std::vector<const Detection*>> found(images);
  for (const Detection& detection : detections) found.at(detection.image).push_back(&detection);
  std::vector<std::vector<DetectionVerdict>> by_image(images);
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
  std::ranges::iota(order, 0);
  std::ranges::stable_sort(order, [&](int a, int b) { return dataset.images[a].id < dataset.images[b].id; });
  std::vector<std::vector<DetectionVerdict>> by_class(dataset.classes.size());
  for (const int image : order) {
    for (const DetectionVerdict& verdict : by_image[image]) by_class.at(verdict.label).push_back(verdict);
  }
#pragma omp parallel for schedule(dynamic)
  for (auto& verdicts : by_class) std::ranges::stable_sort(verdicts, std::greater(), &DetectionVerdict::score);
  return by_class;
}

PrecisionCurve::PrecisionCurve(const std::vector<DetectionVerdict>& verdicts, Conditions which, Index positives)
    : positives_(positives) {
  Index counted = 0;
  for (const DetectionVerdict& verdict : verdicts) {
    counted += ((verdict.hits | verdict.misses) & which) != 0;
    if (verdict.hits & which) precisions_.push_back((precisions_.size() + 1.0) / counted);
  }
  for (Index i = std::ssize(precisions_) - 1; i > 0; --i) {
    precisions_[i - 1] = std::max(precisions_[i - 1], precisions_[i]);
  }
}

double PrecisionCurve::area() const {
  return std::accumulate(precisions_.begin(), precisions_.end(), 0.0) / positives_;
}

double PrecisionCurve::sampled(int steps) const {
  double sum = 0;
  std::size_t hit = 0;
  for (int i = 0; i <= steps; ++i) {
    const double level = i * (1.0 / steps);  // rounded as by NumPy's linspace, which decides exact ties
    while (hit < precisions_.size() && (hit + 1.0) / positives_ < level) ++hit;
    if (hit < precisions_.size()) sum += precisions_[hit];
  }
  return sum / (steps + 1);
}

}  // namespace cairn
