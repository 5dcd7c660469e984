#include "tools/detection/review.h"

#include <numeric>

#include <fmt/format.h>

#include "data/formats/slips.h"
#include "data/image/resize.h"
#include "data/score/doubts.h"
#include "data/survey.h"

namespace cairn {
namespace {

void add_to_fit(AnchorFit& fit, const RpnOptions& rpn, double width, double height) {
  constexpr double kBackgroundIou = 0.3;
  double best = 0;
  std::size_t nearest = 0;
  for (std::size_t level = 0; level < rpn.anchor_sizes.size(); ++level) {
    const double size = rpn.anchor_sizes[level];
    for (const double ratio : rpn.aspect_ratios) {
      const double shared = std::min(width, size / std::sqrt(ratio)) * std::min(height, size * std::sqrt(ratio));
      const double iou = shared / (width * height + size * size - shared);
      if (iou > best) nearest = level;
      best = std::max(best, iou);
    }
  }
  const double side = std::sqrt(width * height);
  if (best >= kBackgroundIou) {
    ++fit.nearest[nearest];
  } else if (side < std::ranges::min(rpn.anchor_sizes)) {
    ++fit.too_small;
  } else {
    ++(side > std::ranges::max(rpn.anchor_sizes) ? fit.too_large : fit.too_thin);
  }
}

AnchorFit fit_anchors(const Dataset& dataset, const Config& config) {
  AnchorFit fit{std::vector<int>(config.model.rpn.anchor_sizes.size())};
  for (const ImageRecord& record : dataset.images) {
    const Size size = resized_size(record.size, config.input.test_short_side, config.input.max_side);
    for (const Object& object : record.objects) {
      if (!object.trainable()) continue;
      const Rect box = clip(object.box, record.size);
      add_to_fit(fit, config.model.rpn, box.width() * size.width / record.size.width,
                 box.height() * size.height / record.size.height);
    }
  }
  return fit;
}

void warn_of_anchors(const AnchorFit& fit, std::vector<std::string>& warnings) {
  const int total = std::reduce(fit.nearest.begin(), fit.nearest.end(), fit.too_small + fit.too_large + fit.too_thin);
  const auto warn = [&](int count, std::string_view how, std::string_view remedy) {
    if (count <= total / 5) return;
    warnings.push_back(fmt::format("{} of {} objects are too {} for every anchor: {}", count, total, how, remedy));
  };
  warn(fit.too_small, "small", "lower model.rpn.anchor_sizes, or raise the sides under input");
  warn(fit.too_large, "large", "raise model.rpn.anchor_sizes, or lower the sides under input");
  warn(fit.too_thin, "thin", "add to model.rpn.aspect_ratios");
}

}  // namespace

Review review(const DetectionTask& task) {
  const ModelOptions& model = task.config.model;
  Review found{fit_anchors(task.train, task.config)};
  std::vector<std::string>& warnings = found.warnings;
  warn_of_anchors(found.anchors, warnings);
  warnings.append_range(find_slips(task.data, task.train, task.val ? &*task.val : nullptr));
  const int most = std::max(most_objects(task.train), task.val ? most_objects(*task.val) : 0);
  if (most > model.detections.limit) {
    warnings.push_back(fmt::format("an image has {} objects, but at most {} are detected: raise model.detections.limit",
                                   most, model.detections.limit));
  }
  if (!task.val) return found;

  if (with_heads({}, task.config).masks && !task.val->has_masks)
    warnings.emplace_back("data.val has no masks, so only boxes are scored");
  const SharedImages shared = shared_images(task.train, *task.val);
  for (const auto& [image, twin] : shared.twins) {
    const std::string alias = image == twin ? "" : ", as " + twin.string();
    found.shared_images.push_back({image, "the image", "it is also in data.train" + alias});
  }
  warnings.append_range(describe(shared, *task.val));
  return found;
}

void require_sound_labels(const DetectionTask& task) {
  const fs::path& annotations = task.data.train[0].annotations;
  require_objects(task.train, annotations);
  if (!with_heads({}, task.config).masks) return;
  if (const auto cause = masks_against_boxes(task.train)) {
    reject("{}: {}. Mend them, or set model.mask to null if the boxes are right", annotations.string(), *cause);
  }
}

std::vector<std::string> review_lines(const DetectionTask& task, const Review& found, std::size_t most) {
  std::vector<std::string> lines;
  const auto list = [&](std::string_view kind, const std::vector<Problem>& problems) {
    std::ranges::move(describe(kind, problems, most), std::back_inserter(lines));
  };
  list("left out", task.train.problems);
  if (task.val) list("left out", task.val->problems);
  list("shared", found.shared_images);
  for (const std::string& warning : found.warnings) lines.push_back("warning: " + warning);
  if (task.data.train[0].is_literal) {
    lines.emplace_back("note: this run began with an earlier release, and goes on reading its labels as that did");
  }
  return lines;
}

}  // namespace cairn
