#include "models/heads/box.h"

#include <algorithm>

#include "models/layers/layers.h"
#include "ops/detection/matching.h"
#include "ops/detection/nms.h"
#include "ops/detection/roi_align.h"
#include "ops/detection/rois.h"
#include "ops/detection/rows.h"
#include "ops/detection/sampling.h"
#include "ops/loss/losses.h"
#include "ops/nn/pointwise.h"
#include "ops/nn/softmax.h"

namespace cairn {
namespace {

struct Stage {
  std::string suffix;  // of its layers' names
  std::string loss_suffix;
  MatchOptions match;
};

std::vector<Stage> stages_of(const BoxOptions& options, int classes) {
  const bool cascade = options.stage_ious.size() > 1;
  std::vector<Stage> stages;
  for (const double iou : options.stage_ious) {
    const std::string number = std::to_string(stages.size());
    const auto strictness = static_cast<float>(stages.size() + 1);
    stages.push_back({cascade ? "." + number : "", cascade ? "_stage" + number : "",
                      MatchOptions{static_cast<float>(iou), classes, {10 * strictness, 5 * strictness}}});
  }
  return stages;
}

struct BoxOutput {
  Tensor logits;  // [R, K + 1]
  Tensor deltas;  // [R, 4], or [R, K * 4] for a single stage that was given no labels
};

BoxOutput box_head(const HeadInputs& in, const Stage& stage, const Rois& rois, const BoxOptions& options,
                   const Tensor& labels = {}) {
  const auto stages = static_cast<float>(options.stage_ious.size());
  const Scope head = in.scope / ("box_head" + stage.suffix);
  Tensor x = roi_align(head / "roi_align", in.features, rois,
                       {.bins = 7, .gradient_scale = 1 / stages, .legacy = options.legacy_align});
  x = relu(head, linear_layer(head / "fc1", x, options.hidden, Fill::xavier));
  x = relu(head, linear_layer(head / "fc2", x, options.hidden, Fill::xavier));

  const Scope predictor = in.scope / ("box_predictor" + stage.suffix);
  const Tensor logits = linear_layer(predictor / "cls_score", x, in.classes + 1, Fill::small);
  const Scope regressor = predictor / "bbox_pred";
  const Index outputs = stages > 1 ? 4 : 4 * in.classes;
  const Tensor deltas =
      labels && stages == 1
          ? class_layer(regressor, x, affine_parameters(regressor, {outputs, x[1]}, Fill::tiny), 4, labels)
          : linear_layer(regressor, x, outputs, Fill::tiny);
  return {cast(predictor / "logits", logits, DType::f32), cast(predictor / "deltas", deltas, DType::f32)};
}

void take_foreground(HeadInputs& in, const Rois& rois, const Targets& targets, Index capacity) {
  const Scope scope = in.scope / "foreground";
  const Tensor rows = select_rows(scope, targets.foreground, std::clamp<Index>(capacity, 1, rois.boxes[0]));
  in.rois = gather_rois(scope, rois, rows);
  in.labels = gather_rows(scope / "labels", targets.labels, rows);
  in.objects = gather_rows(scope / "objects", targets.objects, rows);
}

}  // namespace

std::vector<Loss> box_losses(HeadInputs& in, const BoxLists& proposals, const BoxOptions& options) {
  const Scope& scope = in.scope;
  const std::vector<Stage> stages = stages_of(options, in.classes);
  const Index images = proposals.boxes[0];
  const SampleOptions sampling{options.samples, options.positive_fraction};
  const BoxLists lists = append_truth(scope / "proposals", proposals, in.truth);
  const Tensor labels = label_boxes(scope / "labels", lists, in.truth, {stages[0].match.iou, stages[0].match.iou});
  Rois rois =
      take_rois(scope / "rois", lists.boxes, sample_rows(scope / "sample", labels, in.random_key, sampling), images);

  std::vector<Loss> losses;
  for (const Stage& stage : stages) {
    const Targets targets = match_rois(scope / ("targets" + stage.suffix), rois, in.truth, stage.match);
    if (&stage == &stages.front()) take_foreground(in, rois, targets, images * sampling.most_positives());
    const BoxOutput output = box_head(in, stage, rois, options, targets.labels);
    const std::string class_loss = "loss_cls" + stage.loss_suffix;
    const std::string box_loss = "loss_box_reg" + stage.loss_suffix;
    losses.push_back({class_loss, softmax_loss(scope / class_loss, output.logits, targets.labels)});
    losses.push_back({box_loss, l1_loss(scope / box_loss, output.deltas, targets.deltas, targets.foreground, {},
                                        static_cast<float>(options.smooth_l1))});

    const Scope refine = scope / ("refine" + stage.suffix);
    const RefinedBoxes refined = refine_boxes(refine, rois, output.deltas, in.sizes, stage.match.weights);
    rois = gather_rois(refine, {refined.boxes, rois.images}, select_rows(refine, refined.nonempty, rois.boxes[0]));
  }
  return losses;
}

Tensor detect_boxes(HeadInputs& in, const BoxLists& proposals, const BoxOptions& options,
                    const DetectionOptions& wanted) {
  const Scope& scope = in.scope;
  const std::vector<Stage> stages = stages_of(options, in.classes);
  const Index images = proposals.boxes[0];
  const auto compact = [&](const Scope& at, const BoxLists& lists) {
    return select_rows(at, lists.live, lists.live.size());
  };
  Rois rois = take_rois(scope / "rois", proposals.boxes, compact(scope / "proposals", proposals), images);

  Tensor probabilities;  // the mean of the stages'
  for (const Stage& stage : stages) {
    const BoxOutput output = box_head(in, stage, rois, options);
    const Scope scores = scope / ("scores" + stage.suffix);
    const Tensor share = softmax(scores, output.logits, 1 / static_cast<float>(stages.size()));
    probabilities = probabilities ? add(scores, share, probabilities) : share;
    rois.boxes =
        refine_boxes(scope / ("refine" + stage.suffix), rois, output.deltas, in.sizes, stage.match.weights).boxes;
  }

  const Candidates candidates = class_candidates(scope / "candidates", probabilities, rois,
                                                 {images, proposals.boxes[1], static_cast<float>(wanted.min_score)});
  const Survivors best = nms(scope / "nms", candidates, {static_cast<float>(wanted.nms), wanted.limit});
  const Scope detections = scope / "detections";
  const Tensor rows = compact(detections, best.lists);
  in.rois = take_rois(detections / "boxes", best.lists.boxes, rows, images);
  Tensor scores = gather_rows(detections / "scores", best.scores.reshaped({rows[0]}), rows);
  in.labels = gather_rows(detections / "labels", best.groups.reshaped({rows[0]}), rows);
  return scores;
}

}  // namespace cairn
